// Where the device's operators are not the CPU's.
#pragma once

#include "device/aten/bridge.h"

namespace npu_emu::device {

// Each is for every overload of a family.
struct FamilyRecipe {
  std::vector<std::string_view> families;
  Recipe recipe;
};

std::vector<FamilyRecipe> numbers_recipes();
std::vector<FamilyRecipe> core_recipes();
std::vector<FamilyRecipe> batch_norm_recipes();

// Attention does not round its float32 operands, though the products inside it would. Nor do
// their gradients.
class FullPrecision {
 public:
  FullPrecision();
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;
  ~FullPrecision();

  static bool is_active();
};

}  // namespace npu_emu::device

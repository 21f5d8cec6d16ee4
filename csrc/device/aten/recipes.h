// Where the device's operators are not the CPU's.
#pragma once

#include "device/aten/bridge.h"

namespace npu_emu::device {

// Each is for every overload of a family, unless it names one.
struct FamilyRecipe {
  std::vector<std::string_view> families;
  Recipe recipe;
};

std::vector<FamilyRecipe> numbers_recipes();
std::vector<FamilyRecipe> long_sum_recipes();
std::vector<FamilyRecipe> cpu_gap_recipes();
std::vector<FamilyRecipe> core_recipes();
std::vector<FamilyRecipe> batch_norm_recipes();

}  // namespace npu_emu::device

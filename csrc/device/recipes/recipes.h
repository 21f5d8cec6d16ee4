// Where the device's operators are not the CPU's.
#pragma once

#include "device/bridge/bridge.h"

namespace npu_emu::device {

// A name such as "add" covers every overload. "repeat_interleave.Tensor" covers only that one.
struct FamilyRecipe {
  std::vector<std::string_view> families;
  Recipe recipe;
};

std::vector<FamilyRecipe> matmul_recipes();
std::vector<FamilyRecipe> elementwise_recipes();
std::vector<FamilyRecipe> long_sum_recipes();
std::vector<FamilyRecipe> cpu_gap_recipes();
std::vector<FamilyRecipe> core_recipes();
std::vector<FamilyRecipe> batch_norm_recipes();

}  // namespace npu_emu::device

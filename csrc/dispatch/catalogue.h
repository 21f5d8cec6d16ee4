// What the declarations tell Python.
#pragma once

#include <string_view>
#include <vector>

#include "rules/rules.h"

namespace npu_emu {

// One for each name that reports use, in alphabetical order.
C10_EXPORT std::vector<const Rules*> all_rules();

// Throws std::invalid_argument, with the valid names, for an unknown operator.
C10_EXPORT const Rules& rules_of(std::string_view op);

struct TorchNpuFunction {
  std::string_view schema;
  std::string_view doc;
};

C10_EXPORT std::vector<TorchNpuFunction> torch_npu_functions();

// Makes those functions answer as torch.ops.npu.NAME. Calling it again does nothing.
C10_EXPORT void define_torch_npu_operators(bool on_device);

}  // namespace npu_emu

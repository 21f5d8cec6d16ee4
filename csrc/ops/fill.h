#pragma once

#include "ops/support/checks.h"

namespace npu_emu {

void fill_with_tensor(Tensor& self, const Tensor& value);

}  // namespace npu_emu

#pragma once

#include "ops/support/checks.h"

namespace npu_emu {

void dropout_do_mask_into(const Tensor& self, const Tensor& mask, double prob, Tensor& out);

}  // namespace npu_emu

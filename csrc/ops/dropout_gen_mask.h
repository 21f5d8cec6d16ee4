#pragma once

#include "ops/support/checks.h"

namespace npu_emu {

void dropout_gen_mask_into(c10::SymIntArrayRef shape, double prob, int64_t seed, int64_t offset,
                           Tensor& out);

}  // namespace npu_emu

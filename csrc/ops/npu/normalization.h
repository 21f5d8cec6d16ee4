#pragma once

#include "ops/npu/fused.h"

namespace npu_emu {

// The first result of npu_rms_norm, into the contiguous `y`, for arguments that are known to fit.
void rms_norm_into(const Tensor& y, const Tensor& x, const Tensor& gamma, double epsilon);

}  // namespace npu_emu

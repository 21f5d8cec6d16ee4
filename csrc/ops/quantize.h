#pragma once

#include "ops/support/checks.h"

namespace npu_emu {

void check_quantize(const Call& call, const Tensor& x, const Tensor& scales,
                    const OptionalTensor& zero_points, Dtype dtype, int64_t axis);

void quantize_into(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points,
                   Dtype dtype, int64_t axis, Tensor& out);

}  // namespace npu_emu

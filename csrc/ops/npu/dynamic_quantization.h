// The last step of the fused operators that give int8.
#pragma once

#include "dispatch/body.h"
#include "kernels/dynamic_quantize.h"

namespace npu_emu {

// Rounds to nearest even and clamps to the range of int8, but keeps the dtype. NaN gives 0.
Tensor int8_values(const Tensor& values);

// Quantizes each row as npu_dynamic_quant does, by default to int8 as on A2. `codes` and `scales`
// may be slices.
void quantize_rows(
    const Tensor& rows, const Tensor& codes, const Tensor& scales, Dtype dtype = at::kChar,
    kernels::DynamicQuantize::Method method = kernels::DynamicQuantize::Method::kMultiply);

}  // namespace npu_emu

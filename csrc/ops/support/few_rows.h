// The product of a few 16-bit rows and a 16-bit weight. Reading the weight is all that takes time,
// so the weight is neither copied nor widened.
#pragma once

#include <ATen/core/Tensor.h>

namespace npu_emu {

// Whether these are such operands: two matrices, or two batches of them, that can be multiplied.
bool has_few_rows(const at::Tensor& x, const at::Tensor& weight);

// It sums in float32. `dtype` is that of the operands, or float32.
at::Tensor multiply_few_rows(const at::Tensor& x, const at::Tensor& weight, at::ScalarType dtype);

}  // namespace npu_emu

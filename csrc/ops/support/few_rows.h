// The matmul of a few 16-bit rows and a 16-bit weight. Reading the weight is all that takes time,
// so the weight is neither copied nor widened.
#pragma once

#include <ATen/core/Tensor.h>

namespace npu_emu {

// Whether multiply_few_rows takes these operands: two matrices, or two batches of matrices.
bool has_few_rows(const at::Tensor& x, const at::Tensor& weight);

// Sums in float32. The result has `dtype`, which is the operands' dtype or float32.
at::Tensor multiply_few_rows(const at::Tensor& x, const at::Tensor& weight, at::ScalarType dtype);

// Multiplies any two float matrices, or batches of them, whose shapes fit.
inline at::Tensor matmul_in_float32(const at::Tensor& x, const at::Tensor& weight) {
  return has_few_rows(x, weight) ? multiply_few_rows(x, weight, at::kFloat)
                                 : x.to(at::kFloat).matmul(weight.to(at::kFloat));
}

}  // namespace npu_emu

// The arithmetic of the two quantized matmuls, for operators that have checked their own
// arguments.
#pragma once

#include "ops/npu/weight.h"

namespace npu_emu {

// Multiplies int8 operands. `out` is contiguous, and its dtype chooses the formula, as in
// npu_quant_matmul.
void multiply_and_scale(const Tensor& x1, const Tensor& x2, const Tensor& scale,
                        const OptionalTensor& offset, const OptionalTensor& pertoken_scale,
                        const OptionalTensor& bias, const Tensor& out);

// Multiplies a 16-bit matrix by an int8 or int4 weight. `out` is contiguous. A `group_size` of 0
// means one group.
void multiply_by_weight(const Tensor& x, const Weight& weight, const Tensor& scale,
                        const OptionalTensor& offset, const OptionalTensor& bias,
                        int64_t group_size, const Tensor& out);

}  // namespace npu_emu

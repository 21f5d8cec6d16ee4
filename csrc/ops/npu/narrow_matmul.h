// Matmuls of floats of 8 and 4 bits, for npu_quant_matmul and the experts.
#pragma once

#include "ops/npu/moe/groups.h"
#include "ops/support/codes.h"

namespace npu_emu {

// Which elements of the operands share a scale.
enum class Sharing : uint8_t { kStatic, kPerToken, kPerBlock, kMx };

// An operand with its scale: [..., M, K] on the left, and [..., K, N] on the right.
struct ScaledMatrix {
  // float4 is packed along the innermost stored axis.
  bool is_packed_along_rows() const;
  c10::SymInt rows() const;
  c10::SymInt columns() const;

  // The codes as float32, without the scale.
  Tensor values() const;

  ScaledMatrix rows_of(const moe::Group& group) const;
  ScaledMatrix of_expert(int64_t expert) const;

  const char* name;
  Tensor codes;
  Dtype dtype;
  const char* name_of_scale;
  OptionalTensor scale;
};

Sharing sharing_of(const ScaledMatrix& x, const ScaledMatrix& weight);

// Checks that both operands have the same K.
void check_depths(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight);

// Checks the shapes of scales that are per block or in MX. `x` has a row of scales for every
// `rows_together` of its rows.
void check_scales_along_depth(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight,
                              int64_t rows_together = 1);

// Checks an [M, K] `x`, the [E, K, N] weight of all experts, and their scales. The scales of `x`
// may be per block, in MX or per token.
void check_expert_operands(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight);

// Returns float32 or float64, so that the caller rounds only once.
Tensor scaled_product(const ScaledMatrix& x, const ScaledMatrix& weight,
                      const OptionalTensor& bias);

// The shape checks and the arithmetic of npu_quant_matmul, for floats of 8 and 4 bits.
Tensor narrow_quant_matmul(Call& call, const ScaledMatrix& x1, const ScaledMatrix& x2,
                           const OptionalTensor& bias, at::IntArrayRef group_sizes, Dtype dtype);

}  // namespace npu_emu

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

  // In float32, and not scaled.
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

// Both operands have the same K.
void check_depths(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight);

// Per block and in MX. `x` has a row of scales for every `rows_together` of its rows.
void check_scales_along_depth(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight,
                              int64_t rows_together = 1);

// The same for [M, K] by the [E, K, N] of all experts, where x's scales may also be per token.
void check_expert_operands(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight);

// In float32 or float64, for the caller to round once.
Tensor scaled_product(const ScaledMatrix& x, const ScaledMatrix& weight,
                      const OptionalTensor& bias);

// The checks of shapes and the arithmetic of npu_quant_matmul, for such operands.
Tensor narrow_quant_matmul(Call& call, const ScaledMatrix& x1, const ScaledMatrix& x2,
                           const OptionalTensor& bias, at::IntArrayRef group_sizes, Dtype dtype);

}  // namespace npu_emu

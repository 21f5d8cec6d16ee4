// Packed int4: eight values of the last axis in each int32, the first in the lowest bits.
#pragma once

#include "ops/support/checks.h"
#include "ops/support/memory.h"

namespace npu_emu {

inline constexpr int64_t kInt4PerWord = 8;

// Where the codes of `input` go: int8, or int32 words of int4.
inline Tensor allocate_codes(Call& call, const Tensor& input, bool packed) {
  if (!packed) return allocate(input.sym_sizes(), at::kChar, input.device());
  c10::SymDimVector shape(input.sym_sizes());
  call.require(may_hold((shape.back() % kInt4PerWord).sym_eq(0)), "input has shape ",
               input.sym_sizes(), ", expected a last dimension that divides by 8 for packed int4");
  shape.back() /= kInt4PerWord;
  return allocate(shape, at::kInt, input.device());
}

// What the kernels find in a tensor of such codes.
inline Dtype code_type(const Tensor& codes) {
  return codes.scalar_type() == at::kInt ? kInt4 : codes.scalar_type();
}

}  // namespace npu_emu

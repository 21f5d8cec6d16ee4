// Tensors of codes, also for the types that torch lacks. An integer tensor, the carrier, holds such
// codes. The types of 4 bits are packed along the last axis, the first value in the lowest bits.
#pragma once

#include "ops/support/checks.h"
#include "ops/support/memory.h"

namespace npu_emu {

inline constexpr int64_t kInt4PerWord = 8;

// The dtype of a new tensor of such codes.
inline Dtype carrier_of(Dtype codes) {
  if (codes == kInt4) return at::kInt;
  return (kHif8 | kFloat4).contains(codes) ? at::kByte : codes;
}

inline int64_t codes_per_element(Dtype codes) {
  if (codes == kInt4) return kInt4PerWord;
  return kFloat4.contains(codes) ? 2 : 1;
}

inline kernels::Target target(const Tensor& carrier, Dtype codes) {
  return {carrier.mutable_data_ptr(), codes};
}

inline c10::SymInt count_of_blocks(const c10::SymInt& size, int64_t block) {
  return (size + (block - 1)) / block;
}

// Allocates the tensor for the codes of `input`, and checks that they can be packed.
Tensor allocate_codes(Call& call, const char* name, const Tensor& input, Dtype codes);

// The number of codes in so many elements. The call is refused if that overflows.
c10::SymInt unpacked_size(Call& call, const c10::SymInt& elements, Dtype codes = kInt4);

// The shape of the values of a tensor of codes.
c10::SymDimVector unpacked_shape(Call& call, const Tensor& carrier, Dtype codes);

// The exact values, in a new contiguous tensor.
Tensor decoded(const Tensor& carrier, Dtype codes, Dtype dtype = at::kFloat);

// aclnnCast from floats, into a contiguous tensor.
void cast_to_narrow_float(const Tensor& values, Dtype codes, const Tensor& carrier);

}  // namespace npu_emu

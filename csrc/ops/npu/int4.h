// Packed int4: eight values of the last axis in each int32, the first in the lowest bits.
#pragma once

#include "ops/support/checks.h"

namespace npu_emu {

inline constexpr int64_t kInt4PerWord = 8;

// Where the codes of `input` go: int8, or int32 words of int4.
Tensor allocate_codes(Call& call, const char* name, const Tensor& input, bool packed);

// Eight times as many values as words. The call is refused if that overflows.
c10::SymInt unpacked_size(Call& call, const c10::SymInt& words);

// The int8 values of a packed tensor.
Tensor unpack_int4(const Tensor& words);

// A [K, N] weight: int8, or int4 as [K, N / 8] or the transposed view of [N, K / 8].
class Weight {
 public:
  // `depth` is the K of the other operand, which tells the two packed forms apart.
  Weight(Call& call, const char* name, const Tensor& stored, const c10::SymInt& depth);

  const c10::SymInt& columns() const { return columns_; }
  Tensor as_int8() const;  // any weight that is not int4 is returned as it is

 private:
  Tensor stored_;
  c10::SymInt columns_;
  bool packed_along_depth_ = false;
};

// What the kernels find in a tensor of such codes.
inline Dtype code_type(const Tensor& codes) {
  return codes.scalar_type() == at::kInt ? kInt4 : codes.scalar_type();
}

}  // namespace npu_emu

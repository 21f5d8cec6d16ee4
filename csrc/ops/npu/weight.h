// The second operand of a quantized matmul.
#pragma once

#include "kernels/few_rows_matmul.h"
#include "ops/npu/int4.h"

namespace npu_emu {

// A [K, N] weight: int8, or int4 as [K, N / 8] or the transposed view of [N, K / 8].
class Weight {
 public:
  // `depth` is the K of the other operand, which tells the two packed forms apart.
  Weight(Call& call, const char* name, const Tensor& stored, const c10::SymInt& depth);

  const c10::SymInt& columns() const { return columns_; }
  bool is_int4() const { return code_type(stored_) == kInt4; }
  Weight of_expert(int64_t expert) const;  // along the first of three dimensions
  Tensor unpacked() const;                 // int4 becomes int8, and any other weight stays as it is

  // The kernel needs the packed words to be adjacent. This copies the weight if they are not.
  Weight with_consecutive_words() const;
  kernels::FewRowsMatmul::Weight for_kernel() const;

 private:
  Tensor stored_;
  c10::SymInt columns_;
  bool packed_along_depth_ = false;
};

}  // namespace npu_emu

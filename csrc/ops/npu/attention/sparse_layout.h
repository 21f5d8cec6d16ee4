// The layouts and lengths that the two functions of sparse attention share. Keys have one head.
#pragma once

#include "ops/npu/attention/layout.h"

namespace npu_emu::attention {

class SparseLayout {
 public:
  // It reads the arguments under the names of npu_sparse_flash_attention.
  SparseLayout(Call& call, const NamedArguments& given);

  bool is_paged() const { return is_paged_; }

  // The tensor has the query's tokens, and then these sizes.
  c10::SymDimVector shape_of_queries(c10::SymIntArrayRef last) const;
  void check_like_key(Call& call, const char* name, const Tensor& tensor, int64_t head_size) const;

  // A meta call has no sequences.
  size_t sequences() const { return queries_.size(); }

  // One sequence's part of a tensor with the query's tokens, which becomes its first dimension.
  Tensor rows(const Tensor& tensor, size_t index) const;

  // One sequence's [Skv, D], as a copy, of a tensor that is laid out like the key.
  Tensor keys(const Tensor& tensor, size_t index) const;
  void add_to_keys(const Tensor& tensor, size_t index, const Tensor& addends) const;

  // Key j is visible to query i of this sequence if j - i is at most this.
  int64_t farthest_key(size_t index) const;

 private:
  Extents extents_of(Call& call, const char* name, const OptionalTensor& lengths,
                     const Tensor& tensor) const;
  c10::List<OptionalTensor> places_of_keys(size_t index) const;

  Tensor query_;
  Tensor key_;
  OptionalTensor table_;
  bool is_paged_;
  bool is_causal_;
  Extents queries_;
  Extents keys_;
};

}  // namespace npu_emu::attention

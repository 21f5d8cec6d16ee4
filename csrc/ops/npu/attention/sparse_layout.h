// The layouts and lengths that the two functions of sparse attention share. Keys have one head.
#pragma once

#include "ops/npu/attention/layout.h"

namespace npu_emu::attention {

class SparseLayout {
 public:
  // Reads the arguments under the names that npu_sparse_flash_attention gives them.
  SparseLayout(Call& call, const NamedArguments& given);

  bool is_paged() const { return is_paged_; }

  // The query's shape, with `last` in place of its heads and head size.
  c10::SymDimVector shape_of_queries(c10::SymIntArrayRef last) const;
  void check_like_key(Call& call, const char* name, const Tensor& tensor, int64_t head_size) const;

  // A meta call has no sequences.
  size_t sequences() const { return queries_.size(); }

  // One sequence's rows of a tensor that is laid out like the query, as [Sq, ...].
  Tensor rows(const Tensor& tensor, size_t index) const;

  // A copy of one sequence's [Skv, D], from a tensor that is laid out like the key.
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

// What an attention works out before it computes: layouts, lengths and masks.
#pragma once

#include <string>

#include "ops/npu/attention/softmax.h"

namespace npu_emu::attention {

// The axes of a tensor, such as "BSH" or "TND".
class Layout {
 public:
  explicit Layout(std::string_view axes) : axes_(axes) {}

  // Whether all the sequences lie end to end.
  bool is_packed() const { return has('T'); }
  bool has(char axis) const { return axes_.find(axis) != std::string::npos; }

  // The view [B, N, S, D], in which a packed tensor is one batch. `heads` is needed to split H.
  Tensor checked_view(Call& call, const char* name, const Tensor& tensor,
                      const c10::SymInt& heads) const;

  // Like `checked_view`, for a tensor that is known to fit the layout.
  Tensor view(const Tensor& tensor, const c10::SymInt& heads) const;

  // The inverse of `view`: the shape in this layout, given the shape as [B, N, S, D].
  c10::SymDimVector shape_of(c10::SymIntArrayRef viewed) const;

 private:
  std::string axes_;
};

// The views of a call's three main tensors.
struct Heads {
  Tensor query;
  Tensor key;
  Tensor value;

  c10::SymDimVector result_shape() const {
    return {query.sym_size(0), query.sym_size(1), query.sym_size(2), value.sym_size(3)};
  }
};

void check_head_counts(Call& call, const c10::SymInt& heads, const c10::SymInt& key_heads);
void check_heads(Call& call, const Heads& heads);

// Where one sequence's tokens lie in a view.
struct Extent {
  Tensor of(const Tensor& view) const { return view[batch].narrow(1, start, length); }

  int64_t batch;
  int64_t start;
  int64_t length;
};

using Extents = std::vector<Extent>;

Extents from_totals(Call& call, const char* name, at::IntArrayRef totals, const Tensor& view);

// Warns if a packed view has tokens after its last sequence. Call it after all the checks.
void warn_of_spare_tokens(const Extents& queries, const Tensor& view);

// `lengths` has one length for all batches, or one for each. If it is empty, every batch is full.
Extents from_lengths(Call& call, const char* name, at::IntArrayRef lengths, int64_t batches,
                     int64_t longest);

int64_t longest_of(const Extents& extents);

// A sequence's [N, Sq, Skv] from the top left of a tensor that is [B or 1, N or 1, Sq or 1, Skv].
Tensor corner_of(const Tensor& all, int64_t batch, const Sequence& sequence);

// What a call's sparse_mode and atten_mask hide.
struct Visibility {
  bool is_compressed() const { return mask && mode >= 2; }

  bool has_compressed_shape() const;

  // Checks that a compressed mask is what the device expects.
  void check_compressed(Call& call) const;

  // Sets the sequence's band or hidden keys. A mask that is not compressed must have rank 4 by now.
  void apply(Sequence& sequence, int64_t batch) const;

  OptionalTensor mask;
  int64_t mode;
  int64_t pre;
  int64_t next;
};

}  // namespace npu_emu::attention

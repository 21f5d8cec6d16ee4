#include "ops/npu/attention/sparse_layout.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/full_like.h>

#include "ops/npu/cache.h"
#include "ops/npu/indices.h"

namespace npu_emu::attention {
namespace {

// Gives a TND tensor a batch dimension of size 1.
Tensor with_batches(const Tensor& tensor, bool is_packed) {
  return is_packed ? tensor.unsqueeze(0) : tensor;
}

}  // namespace

SparseLayout::SparseLayout(Call& call, const NamedArguments& given)
    : query_(given.tensor("query")),
      key_(given.tensor("key")),
      table_(given.optional("block_table")),
      is_paged_(given.text("layout_kv") == "PA_BSND"),
      is_causal_(given.integer("sparse_mode") == 3) {
  const std::string_view layout = given.text("layout_query");
  const OptionalTensor query_lengths = given.optional("actual_seq_lengths_query");
  const OptionalTensor key_lengths = given.optional("actual_seq_lengths_kv");
  const auto rank = static_cast<int64_t>(layout.size());
  call.require(layout == "BSND" || layout == "TND", "layout_query is '", layout,
               "', expected BSND or TND");
  call.require(is_paged_ || given.text("layout_kv") == layout, "the layout of the keys is '",
               given.text("layout_kv"), "', expected PA_BSND or that of the query");
  call.require(is_causal_ || given.integer("sparse_mode") == 0, "sparse_mode is ",
               given.integer("sparse_mode"), ", expected 0 or 3");
  call.require(
      given.integer("pre_tokens") == INT64_MAX && given.integer("next_tokens") == INT64_MAX,
      "pre_tokens and next_tokens must be left at their defaults");
  call.require(table_.has_value() == is_paged_,
               "a block_table must come with PA_BSND, and only with it");
  call.require((query_lengths || rank == 4) && (key_lengths || (rank == 4 && !is_paged_)),
               "a tensor of lengths is None, expected one for each layout other than BSND");
  check_rank(call, "query", query_, rank, rank);
  check_rank(call, "key", key_, is_paged_ ? 4 : rank, is_paged_ ? 4 : rank);
  check_not_empty(call, "query", query_);
  check_not_empty(call, "key", key_);
  for (const OptionalTensor& lengths : {query_lengths, key_lengths}) {
    if (lengths) check_rank(call, "a tensor of lengths", *lengths, 1, 1);
  }
  if (is_paged_) {
    call.require_with_limit(may_divide(16, key_.sym_size(1)),
                            may_hold(key_.sym_size(1).sym_le(1024)), "key has blocks of ",
                            key_.sym_size(1), " rows, expected a multiple of 16 up to 1024");
  } else {
    call.require(rank == 3 || may_equal(key_.sym_size(0), query_.sym_size(0)), "key has shape ",
                 key_.sym_sizes(), ", expected the batches of query, ", query_.sym_sizes());
  }
  if (query_.is_meta()) return;

  queries_ = extents_of(call, "actual_seq_lengths_query", query_lengths, query_);
  const std::vector<int64_t> of_keys =
      key_lengths ? to_integers(*key_lengths) : std::vector<int64_t>();
  const auto count = static_cast<int64_t>(queries_.size());
  call.require((rank == 4 && !is_paged_) || std::ssize(of_keys) == count, "there are ",
               of_keys.size(), " lengths of keys, expected one for each of the ", count,
               " sequences");
  if (is_paged_) {
    keys_ = from_lengths(call, "the keys' lengths", of_keys, count, INT32_MAX);
    check_block_table(call, table_.value(), key_, of_keys);
  } else {
    keys_ = extents_of(call, "the keys' lengths", key_lengths, key_);
  }
}

Extents SparseLayout::extents_of(Call& call, const char* name, const OptionalTensor& lengths,
                                 const Tensor& tensor) const {
  const std::vector<int64_t> values = lengths ? to_integers(*lengths) : std::vector<int64_t>();
  if (query_.dim() == 4) return from_lengths(call, name, values, tensor.size(0), tensor.size(1));
  return from_totals(call, name, values, Layout("TND").view(tensor, 1));
}

c10::SymDimVector SparseLayout::shape_of_queries(c10::SymIntArrayRef last) const {
  c10::SymDimVector shape(query_.sym_sizes().slice(0, query_.dim() - 2));
  shape.append(last.begin(), last.end());
  return shape;
}

void SparseLayout::check_like_key(Call& call, const char* name, const Tensor& tensor,
                                  int64_t head_size) const {
  c10::SymDimVector shape(key_.sym_sizes().slice(0, key_.dim() - 2));
  shape.append({1, head_size});
  check_shape(call, name, tensor, shape);
}

Tensor SparseLayout::rows(const Tensor& tensor, size_t index) const {
  const Extent& extent = queries_[index];
  return with_batches(tensor, query_.dim() == 3)[extent.batch].narrow(0, extent.start,
                                                                      extent.length);
}

// The indices of a sequence's keys in the first two dimensions of the key, viewed with rank 4.
c10::List<OptionalTensor> SparseLayout::places_of_keys(size_t index) const {
  const Extent& extent = keys_[index];
  const Tensor tokens = at::arange(extent.start, extent.start + extent.length, at::kLong);
  if (!table_) return {at::full_like(tokens, extent.batch), tokens};
  const Tensor blocks = (*table_)[extent.batch].index_select(0, tokens.floor_divide(key_.size(1)));
  return {blocks.to(at::kLong), tokens.remainder(key_.size(1))};
}

Tensor SparseLayout::keys(const Tensor& tensor, size_t index) const {
  return with_batches(tensor, key_.dim() == 3).select(2, 0).index(places_of_keys(index));
}

void SparseLayout::add_to_keys(const Tensor& tensor, size_t index, const Tensor& addends) const {
  with_batches(tensor, key_.dim() == 3)
      .select(2, 0)
      .index_put_(places_of_keys(index), addends, /*accumulate=*/true);
}

int64_t SparseLayout::farthest_key(size_t index) const {
  return is_causal_ ? keys_[index].length - queries_[index].length : Band::kFar;
}

}  // namespace npu_emu::attention

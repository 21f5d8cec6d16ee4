#include "ops/npu/attention/serving.h"

#include <ATen/ops/cat.h>

#include <c10/util/accumulate.h>

#include <cmath>

#include "ops/npu/attention/flash.h"
#include "ops/npu/cache.h"
#include "ops/npu/mla_sizes.h"

namespace npu_emu::attention {
namespace {

// `codes` is [Nkv, Skv, D].
Tensor dequantized(const Tensor& codes, const Antiquant& antiquant, Dtype dtype) {
  if (codes.scalar_type() != at::kChar) return codes;
  const auto per_channel = [&](const Tensor& given) {
    return given.numel() == 1 ? given.flatten() : given.reshape({codes.size(0), 1, codes.size(2)});
  };
  const Tensor values = f32(codes);
  if (antiquant.offset) values.add_(per_channel(*antiquant.offset));
  return values.mul_(per_channel(antiquant.scale.value())).to(dtype);
}

// Writes `out`, and returns each row's log-sum-exp. A row that sees no key gets infinity.
Tensor attend_with_logs(const Sequence& sequence, const Tensor& out, int64_t inner_precise) {
  if (OptionalTensor logs = try_flash(sequence, out)) return *std::move(logs);
  const Statistics statistics = attend(sequence, out);
  warn_of_blind_rows(sequence, statistics, inner_precise);
  return statistics.sum.log().add_(statistics.max).masked_fill_(statistics.sum.eq(0), INFINITY);
}

}  // namespace

Inference::Inference(Call& call, Request request)
    : request_(std::move(request)),
      layout_(request_.layout.substr(0, request_.layout.find('_'))),
      result_layout_(request_.layout.substr(request_.layout.find('_') + 1)) {
  if (request_.key_heads == 0) request_.key_heads = request_.heads;
  check_tensors(call);
  check_ropes(call);
  check_antiquant(call, "key", request_.key_antiquant, heads_.key);
  check_antiquant(call, "value", request_.value_antiquant, heads_.value);
  check_lengths(call);
  check_mask(call);
  if (request_.key_padding) align_keys_to_the_right(call, *request_.key_padding);
  if (request_.bias_of_tokens) check_bias_of_tokens(call, *request_.bias_of_tokens);
  if (request_.sink) check_shape(call, "learnable_sink", *request_.sink, {request_.heads});
  if (!request_.bias) return;
  check_rank(call, "pse_shift", *request_.bias, 4, 4);
  check_corner(call, "pse_shift", *request_.bias);
}

// Checks a paged cache, and returns an empty [B, Nkv, 0, D] that stands for it in the shape checks.
Tensor Inference::stand_in_for(Call& call, const char* name, const Tensor& rows) const {
  const c10::SymInt width = c10::multiply_integers(rows.sym_sizes().slice(2));
  const Tensor& keys = request_.pages.value().keys;
  call.require(may_divide(key_heads(), width) && may_equal(rows.sym_size(0), keys.sym_size(0)) &&
                   may_equal(rows.sym_size(1), keys.sym_size(1)),
               "the cache of ", name, " has the rows ", rows.sym_sizes(),
               ", expected the blocks of the keys, and ", key_heads(), " heads");
  return rows.new_empty_symint({query().sym_size(0), key_heads(), 0, width / key_heads()});
}

void Inference::check_tensors(Call& call) {
  check_head_counts(call, request_.heads, key_heads());
  heads_.query = layout_.checked_view(call, "query", request_.query, request_.heads);
  const std::optional<Pages>& pages = request_.pages;
  heads_.key = pages ? stand_in_for(call, "key", pages->keys)
                     : layout_.checked_view(call, "key", request_.key, key_heads());
  heads_.value = pages ? stand_in_for(call, "value", pages->values)
                       : layout_.checked_view(call, "value", request_.value, key_heads());
  check_heads(call, heads_);
}

void Inference::check_ropes(Call& call) {
  call.require(request_.query_rope.has_value() == request_.key_rope.has_value(),
               "query_rope and key_rope must come together");
  if (!request_.query_rope || !request_.key_rope) return;
  query_rope_ = layout_.checked_view(call, "query_rope", *request_.query_rope, request_.heads);
  key_rope_ = request_.pages
                  ? stand_in_for(call, "key_rope", request_.pages->key_ropes)
                  : layout_.checked_view(call, "key_rope", *request_.key_rope, key_heads());
  for (const auto& [rope, main] :
       {TensorPair(query_rope_, heads_.query), TensorPair(key_rope_, heads_.key)}) {
    call.require(has_shape(rope, {main.sym_size(0), main.sym_size(1), main.sym_size(2), kRopeSize}),
                 "a rope is ", rope.sym_sizes(), " as BNSD, expected ", main.sym_sizes(),
                 " with head size 64");
  }
}

void Inference::check_antiquant(Call& call, const char* name, const Antiquant& antiquant,
                                const Tensor& view) const {
  if (view.scalar_type() != at::kChar) return;
  call.require(antiquant.scale.has_value(), name, " is int8, expected its scale with it");
  const c10::SymInt channels = view.sym_size(3) * key_heads();
  for (const OptionalTensor& given : {antiquant.scale, antiquant.offset}) {
    call.require(!given || is_one(given->sym_numel()) || may_equal(given->sym_numel(), channels),
                 "the antiquant tensors of ", name, " must have 1 or ", channels, " elements");
  }
}

void Inference::check_lengths(Call& call) {
  const std::vector<int64_t>& of_query = request_.query_lengths;
  const std::vector<int64_t>& of_key = request_.key_lengths;
  if (query().is_meta()) return;
  call.require(!request_.pages || !of_key.empty() || query().numel() == 0,
               "a block_table must come with the lengths of the keys");
  if (is_packed()) {
    call.require(of_query.size() == of_key.size() && (!of_query.empty() || query().numel() == 0),
                 "this layout needs the lengths of the queries and of the keys, expected to be "
                 "equally many");
    queries_ = from_totals(call, request_.query_lengths_name, of_query, query());
  } else {
    queries_ = from_lengths(call, request_.query_lengths_name,
                            query().size(2) == 1 ? at::IntArrayRef() : of_query, query().size(0),
                            query().size(2));
  }
  const auto count = static_cast<int64_t>(queries_.size());
  if (request_.pages) {
    keys_ = from_lengths(call, "the keys' lengths", of_key, count, INT32_MAX);
    std::vector<int64_t> lengths;
    for (const Extent& extent : keys_) lengths.push_back(extent.length);
    check_block_table(call, request_.pages->table, request_.pages->keys, lengths);
  } else {
    keys_ = is_packed()
                ? from_totals(call, request_.key_lengths_name, of_key, heads_.key)
                : from_lengths(call, request_.key_lengths_name, of_key, count, heads_.key.size(2));
  }
}

void Inference::align_keys_to_the_right(Call& call, const Tensor& padding) {
  call.require(is_one(padding.sym_numel()), "kv_padding_size has shape ", padding.sym_sizes(),
               ", expected one element");
  for (Extent& extent : keys_) {
    const int64_t after = std::max<int64_t>(padding.item<int64_t>(), 0);
    const int64_t spare = heads_.key.size(2) - extent.length;
    call.limit(kEveryProduct, after <= spare, "kv_padding_size is ", after,
               ", expected at most the ", spare, " keys that a sequence leaves unused");
    extent.start = spare - after;
  }
}

void Inference::check_bias_of_tokens(Call& call, const Tensor& bias) const {
  if (queries_.empty()) return;
  const int64_t tokens = queries_.back().start + queries_.back().length;
  call.require(bias.size(0) >= tokens && bias.size(1) >= longest_of(keys_), "mask is ",
               bias.sizes(), " as [T, S], expected at least [", tokens, ", ", longest_of(keys_),
               "]");
}

// `tensor` has rank 4. It may be larger than needed, since only its top left corner is read.
void Inference::check_corner(Call& call, const char* name, const Tensor& tensor) const {
  if (tensor.is_meta()) return;
  const auto count = static_cast<int64_t>(queries_.size());
  call.require((tensor.size(0) == 1 || tensor.size(0) >= count) &&
                   (tensor.size(1) == 1 || tensor.size(1) == request_.heads) &&
                   tensor.size(2) >= longest_of(queries_) && tensor.size(3) >= longest_of(keys_),
               name, " is ", tensor.sizes(), " as [B, N, Sq, Skv], expected 1 or ", count,
               " batches of at least [", longest_of(queries_), ", ", longest_of(keys_), "]");
}

void Inference::check_mask(Call& call) {
  Visibility& visibility = request_.visibility;
  const bool decodes = !is_packed() && is_one(query().sym_size(2));
  call.require(0 <= visibility.mode && visibility.mode <= 4, "sparse_mode is ", visibility.mode,
               ", expected 0 to 4");
  call.require(visibility.mask || visibility.mode == 0 || decodes, "sparse_mode is ",
               visibility.mode, ", expected an atten_mask with it");
  if (!visibility.mask) return;
  if (visibility.is_compressed()) return visibility.check_compressed(call);
  Tensor& mask = *visibility.mask;
  check_rank(call, "atten_mask", mask, 2, 4);
  if (mask.dim() == 2) mask = mask.unsqueeze(decodes ? 1 : 0);
  if (mask.dim() == 3) mask = mask.unsqueeze(1);
  check_corner(call, "atten_mask", mask);
}

Tensor Inference::tokens_of(const Tensor& view, const Tensor& rows, size_t index) const {
  if (!request_.pages) return keys_[index].of(view);
  const Tensor tokens =
      gather_tokens(rows, request_.pages->table[keys_[index].batch], keys_[index].length);
  return tokens.unflatten(1, {key_heads(), view.size(3)}).transpose(0, 1);
}

Sequence Inference::sequence(size_t index) const {
  const Pages pages = request_.pages.value_or(Pages{});
  const Dtype dtype = query().scalar_type();
  Sequence sequence{
      queries_[index].of(query()),
      dequantized(tokens_of(heads_.key, pages.keys, index), request_.key_antiquant, dtype),
      dequantized(tokens_of(heads_.value, pages.values, index), request_.value_antiquant, dtype),
      request_.scale};
  if (query_rope_.defined()) {
    sequence.query = at::cat({sequence.query, queries_[index].of(query_rope_)}, -1);
    sequence.key = at::cat({sequence.key, tokens_of(key_rope_, pages.key_ropes, index)}, -1);
  }
  request_.visibility.apply(sequence, static_cast<int64_t>(index));
  if (request_.bias)
    sequence.bias = corner_of(*request_.bias, static_cast<int64_t>(index), sequence);
  if (request_.bias_of_tokens) {
    const Tensor rows = request_.bias_of_tokens->slice(0, queries_[index].start);
    sequence.bias = corner_of(rows.unsqueeze(0).unsqueeze(0), 0, sequence);
  }
  if (request_.is_causal) sequence.band.highest = sequence.key.size(1) - sequence.query.size(1);
  sequence.sink = request_.sink.value_or(Tensor());
  return sequence;
}

TensorPair Inference::run(Call& call) const {
  c10::SymDimVector shape = heads_.result_shape();
  const Tensor out =
      allocate_zeros(result_layout_.shape_of(shape), query().scalar_type(), query().device());
  const Layout lse_layout(is_packed() ? "TND" : "BNSD");
  shape.back() = 1;
  const Tensor lse = allocate(lse_layout.shape_of(shape), at::kFloat, query().device());
  if (!call.computes(lse)) return {out, lse};
  if (is_packed()) warn_of_spare_tokens(queries_, query());
  lse.fill_(INFINITY);
  for (size_t i = 0; i < queries_.size(); ++i) {
    const Tensor rows = queries_[i].of(result_layout_.view(out, request_.heads));
    queries_[i]
        .of(lse_layout.view(lse, request_.heads))
        .copy_(attend_with_logs(sequence(i), rows, request_.inner_precise));
  }
  return {out, lse};
}

}  // namespace npu_emu::attention

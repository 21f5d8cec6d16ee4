// The routers, which sort the tokens' choices by expert, and the functions that undo that.
#include "ops/npu/moe/routing.h"

#include "ops/npu/indices.h"
#include "ops/npu/slices.h"

namespace npu_emu::moe {
namespace {

void check_values(Call& call, const char* name, const Tensor& values, int64_t lowest,
                  const c10::SymInt& end) {
  for (const int64_t value : to_integers(values)) {
    call.limit(kEveryProduct, lowest <= value && value < end, name, " holds ", value, ", expected ",
               lowest, " to ", end - 1);
  }
}

TensorTriple init_routing(Call& call, const Tensor& x, const Tensor& numbers, const Tensor& experts,
                          int64_t active_tokens) {
  check_choices(call, x, experts);
  check_shape(call, "row_idx", numbers, experts.sym_sizes());
  call.require(active_tokens >= 0, "active_num is ", active_tokens, ", expected at least 0");
  check_values(call, "row_idx", numbers, 0, numbers.sym_numel());
  const Tensor rows =
      allocate({x.sym_size(0).min(active_tokens) * experts.sym_size(1), x.sym_size(1)},
               x.scalar_type(), x.device());
  const Tensor index = allocate_zeros({experts.sym_numel()}, at::kInt, x.device());
  const Tensor sorted = allocate_like(index);
  if (!call.computes(index)) return {rows, index, sorted};
  const Tensor order = sorted_choices(experts);
  const Tensor sorted_numbers = numbers.flatten().index_select(0, order);
  rows.copy_(x.index_select(0, sorted_numbers.slice(0, 0, rows.size(0)).remainder(x.size(0))));
  invert_into(index, sorted_numbers);
  return {rows, index, sorted.copy_(experts.flatten().index_select(0, order))};
}

Tensor compute_expert_tokens(Call& call, const Tensor& experts, int64_t count) {
  check_rank(call, "sorted_expert_for_source_row", experts, 1, 1);
  call.require_with_limit(count >= 1, count <= 2048, "num_expert is ", count,
                          ", expected 1 to 2048");
  call.limit(kEveryProduct, count <= kMostExperts, "num_expert is ", count, ", expected at most ",
             kMostExperts);
  Tensor totals = allocate_zeros({count}, at::kInt, experts.device());
  if (call.computes(totals)) count_experts(totals, experts.clamp_min(0), {0, count}, 0);
  return totals;
}

// The rows at these places as float32, with zeros for a place that has none.
Tensor gathered(const Tensor& rows, const Tensor& places) {
  const Tensor is_outside = places.lt(0).logical_or(places.ge(rows.sym_size(0)));
  const Tensor some = TORCH_GUARD_OR_FALSE(rows.sym_size(0).sym_eq(0)) ? rows.sum(0, true) : rows;
  return f32(some.index({places.masked_fill(is_outside, 0)}))
      .masked_fill(is_outside.unsqueeze(-1), 0);
}

Tensor finalize_routing(Call& call, const Tensor& sorted_rows, const OptionalTensor& skip1,
                        const OptionalTensor& skip2, const OptionalTensor& bias,
                        const OptionalTensor& scales, const Tensor& index,
                        const OptionalTensor& experts, std::optional<int64_t> given_mode,
                        std::optional<int64_t> k) {
  const int64_t mode = given_mode.value_or(0);
  call.require(0 <= mode && mode <= 3, "drop_pad_mode is ", mode, ", expected 0 to 3");
  check_rank(call, "expanded_permuted_rows", sorted_rows, 2 + mode % 2, 2 + mode % 2);
  check_rank(call, "expanded_src_to_dst_row", index, 1, 1);
  if (scales) check_rank(call, "scales", *scales, 2, 2);
  const c10::SymInt per_token = scales ? scales->sym_size(1) : k.value_or(1);
  call.require(may_divide(per_token, index.sym_size(0)), "expanded_src_to_dst_row has ",
               index.sym_size(0), " entries, expected ", per_token, " for each token");
  const c10::SymInt tokens = index.sym_size(0) / per_token;
  const c10::SymInt width = sorted_rows.sym_size(-1);
  call.require(skip1 || !skip2, "skip2 is given, expected skip1 with it");
  call.require(experts || !bias, "bias is given, expected export_for_source_row with it");
  if (scales) check_shape(call, "scales", *scales, {tokens, per_token});
  if (skip1) check_shape(call, "skip1", *skip1, {tokens, width});
  if (skip2) check_shape(call, "skip2", *skip2, {tokens, width});
  if (bias) {
    check_rank(call, "bias", *bias, 2, 2);
    check_shape(call, "bias", *bias, {bias->sym_size(0), width});
    check_shape(call, "export_for_source_row", experts.value(), {tokens, per_token});
  }
  const Tensor rows = sorted_rows.flatten(0, -2);
  check_values(call, "expanded_src_to_dst_row", index, -1, rows.sym_size(0));
  Tensor out = allocate({tokens, width}, rows.scalar_type(), rows.device());
  const Tensor places = mode < 2 ? index.reshape_symint({per_token, tokens}).t()
                                 : index.reshape_symint({tokens, per_token});
  if (bias && !out.is_meta())
    check_values(call, "export_for_source_row", experts.value().masked_select(places.ge(0)), 0,
                 bias->sym_size(0));
  if (!call.computes(out)) return out;

  const Tensor terms = gathered(rows, places);
  if (bias) terms.add_(gathered(*bias, experts.value()));
  if (scales) terms.mul_(scales->unsqueeze(-1));
  const Tensor sum = terms.masked_fill_(places.lt(0).unsqueeze(-1), 0).sum(1);
  for (const OptionalTensor& skip : {skip1, skip2}) {
    if (skip) sum.add_(*skip);
  }
  return out.copy_(sum);
}

void check_permutation(Call& call, const c10::SymInt& per_token, bool padded_mode) {
  call.require_on(kWithSizeLimits, may_hold(per_token.sym_le(512)), "each token has ", per_token,
                  " choices, expected at most 512");
  call.require(!padded_mode, "padded_mode is True, expected False");
}

Tensor permuted(const Tensor& tokens, const Tensor& experts, std::optional<int64_t> kept) {
  const Tensor order = sorted_choices(experts);
  return token_rows_of(tokens, kept.value_or(0) == 0 ? order : order.slice(0, 0, kept),
                       experts.dim() == 2 ? experts.sym_size(1) : 1);
}

Tensor permute_formula(const Tensor& tokens, const Tensor& experts, std::optional<int64_t> kept,
                       bool /*padded_mode*/) {
  return permuted(f32(tokens), experts, kept);
}

TensorPair permute(Call& call, const Tensor& tokens, const Tensor& experts,
                   std::optional<int64_t> kept, bool padded_mode) {
  check_rank(call, "tokens", tokens, 2, 2);
  check_rank(call, "indices", experts, 1, 2);
  call.require(may_equal(experts.sym_size(0), tokens.sym_size(0)), "indices has shape ",
               experts.sym_sizes(), ", expected a row for each of ", tokens.sym_size(0), " tokens");
  check_permutation(call, experts.dim() == 2 ? experts.sym_size(1) : 1, padded_mode);
  c10::SymInt length = experts.sym_numel();
  if (kept > 0) length = length.min(kept.value_or(0));
  if (kept.value_or(0) < 0)
    length = (length + std::max<int64_t>(kept.value_or(0), INT32_MIN)).max(0);
  const Tensor rows = allocate({length, tokens.sym_size(1)}, tokens.scalar_type(), tokens.device());
  const Tensor index = allocate({experts.sym_numel()}, at::kInt, tokens.device());
  if (!call.computes(index)) return {rows, index};
  invert_into(index, sorted_choices(experts));
  return {rows.copy_(permuted(tokens, experts, kept)), index};
}

// A row whose probability is 0 may hold NaN or infinity, so those values become 0. Its finite
// values stay, since the probability's gradient needs them.
Tensor unpermuted(const Tensor& rows, const Tensor& index, const OptionalTensor& probs) {
  if (!probs) return gathered(rows, index);
  const Tensor places = index.reshape_symint(probs->sym_sizes());
  const Tensor terms = gathered(rows, places);
  const Tensor weights = f32(*probs)
                             .masked_fill(places.lt(0).logical_or(places.ge(rows.sym_size(0))), 0)
                             .unsqueeze(-1);
  return terms.masked_fill(terms.isfinite().logical_not().logical_and(weights.eq(0)), 0)
      .mul(weights)
      .sum(1);
}

Tensor unpermute_formula(const Tensor& rows, const Tensor& index, const OptionalTensor& probs,
                         bool /*padded_mode*/) {
  return unpermuted(f32(rows), index, probs);
}

Tensor unpermute(Call& call, const Tensor& rows, const Tensor& index, const OptionalTensor& probs,
                 bool padded_mode) {
  check_rank(call, "permuted_tokens", rows, 2, 2);
  check_rank(call, "sorted_indices", index, 1, 1);
  if (probs) {
    check_rank(call, "probs", *probs, 2, 2);
    check_shape(call, "sorted_indices", index, {probs->sym_numel()});
  }
  check_permutation(call, probs ? probs->sym_size(1) : 1, padded_mode);
  Tensor out = allocate({probs.value_or(index).sym_size(0), rows.sym_size(1)}, rows.scalar_type(),
                        rows.device());
  if (!call.computes(out)) return out;
  const Tensor places = probs ? index.reshape(probs->sizes()) : index;
  for_each_slice(out, 1, [&](Slice part) {
    part(out).copy_(unpermuted(rows, part(places), probs ? part(*probs) : probs));
  });
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  constexpr std::string_view kSumByToken =
      "Restore the order with index_select, and sum each token's weighted rows";
  define(m,
         declare<init_routing>("npu_moe_init_routing(Tensor x, Tensor row_idx, Tensor expert_idx, "
                               "int active_num) -> (Tensor, Tensor, Tensor)")
             .device_call("aclnnMoeInitRouting")
             .accepts(kA2, {{"x", kFloats}, {"row_idx", kI32}, {"expert_idx", kI32}})
             .advises_if_lacking(kSortByExpert)
             .advises(kA2, "expert_idx", kUseInt32)
             .in_torch_npu(
                 "Return the rows sorted by expert, the position of each number of ``row_idx``, "
                 "and the sorted experts."));

  define(m, declare<compute_expert_tokens>(
                "npu_moe_compute_expert_tokens(Tensor sorted_expert_for_source_row, "
                "int num_expert) -> Tensor")
                .device_call("aclnnMoeComputeExpertTokens")
                .accepts(kA2, {{"sorted_expert_for_source_row", kI32}})
                .advises_if_lacking("Count each expert's rows with bincount, and take the cumsum")
                .gradient(Gradient::kNone)
                .in_torch_npu("Return the running totals of the sorted experts."));

  define(
      m,
      declare<finalize_routing>(
          "npu_moe_finalize_routing(Tensor expanded_permuted_rows, Tensor? skip1, Tensor? skip2, "
          "Tensor? bias, Tensor? scales, Tensor expanded_src_to_dst_row, "
          "Tensor? export_for_source_row, int? drop_pad_mode=0, int? k=1) -> Tensor")
          .device_call("aclnnMoeFinalizeRoutingV2")
          .accepts(kA2, {{"expanded_permuted_rows", kFloats},
                         {"skip1", same_as("expanded_permuted_rows") | kNone},
                         {"skip2", same_as("expanded_permuted_rows") | kNone},
                         {"bias", same_as("expanded_permuted_rows") | kNone},
                         {"scales", same_as("expanded_permuted_rows") | kF32 | kNone},
                         {"expanded_src_to_dst_row", kI32},
                         {"export_for_source_row", kI32 | kNone}})
          .advises_if_lacking(kSumByToken)
          .advises(kA2, "export_for_source_row", kUseInt32)
          .in_torch_npu("Sum each token's weighted rows. The index is by column, or in modes 2 and "
                        "3 by row."));

  define(m, declare<permute>(
                "npu_moe_token_permute(Tensor tokens, Tensor indices, int? num_out_tokens=None, "
                "bool padded_mode=False) -> (Tensor, Tensor)")
                .device_call("aclnnMoeTokenPermute")
                .accepts(kA2, {{"tokens", kFloats | kI8}, {"indices", kI32 | kI64}})
                .advises_if_lacking(kSortByExpert)
                .differentiable<permute_formula>()
                .in_torch_npu(
                    "Return the rows sorted by expert, and the position of each choice by row."));

  define(m,
         declare<unpermute>(
             "npu_moe_token_unpermute(Tensor permuted_tokens, Tensor sorted_indices, "
             "Tensor? probs=None, bool padded_mode=False, int[]? restore_shape=None) -> Tensor")
             .device_call("aclnnMoeTokenUnpermute")
             .accepts(kA2 | k310P, {{"permuted_tokens", kFloats},
                                    {"sorted_indices", kI32},
                                    {"probs", kFloats | kNone}})
             .advises_if_lacking(kSumByToken)
             .bfloat16_only_on_cards_that_have_it()
             .ignores({"restore_shape"})
             .differentiable<unpermute_formula>()
             .in_torch_npu("Sum each token's rows, weighted by ``probs``. The index is by row."));
}

}  // namespace npu_emu::moe

// The routers, which sort the tokens' choices by expert, and the functions that undo that.
//
// Choice k of token t is numbered t * K + k by row, and k * T + t by column.
#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>

#include "judge/warnings.h"
#include "ops/npu/fused.h"

namespace npu_emu::moe {
namespace {

constexpr const char* kUseInt32 = "Pass it as .int(): torch.topk gives int64";

// For each sorted position, the choice's number by row.
Tensor sorted_choices(const Tensor& experts) {
  return experts.flatten().argsort(/*stable=*/true);
}

// index[numbers[i]] = i.
void invert_into(const Tensor& index, const Tensor& numbers) {
  index.index_put_({numbers}, at::arange(numbers.numel(), index.options()));
}

// The row of each of these choices.
Tensor rows_of(const Tensor& x, const Tensor& choices, const c10::SymInt& per_token) {
  return x.index_select(0, choices.floor_divide(per_token));
}

void check_values(Call& call, const char* name, const Tensor& values, int64_t lowest,
                  const c10::SymInt& end) {
  for (const int64_t value : to_integers(values)) {
    call.limit(kEveryProduct, lowest <= value && value < end, name, " holds ", value, ", expected ",
               lowest, " to ", end - 1);
  }
}

void check_choices(Call& call, const Tensor& x, const Tensor& experts) {
  check_rank(call, "x", x, 2, 2);
  check_rank(call, "expert_idx", experts, 2, 2);
  check_shape(call, "expert_idx", experts, {x.sym_size(0), experts.sym_size(1)});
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

struct ExpertRange {
  Tensor holds(const Tensor& experts) const {
    return experts.ge(start).logical_and_(experts.lt(end));
  }
  int64_t size() const { return end - start; }

  int64_t start;
  int64_t end;
};

// Fills `counts`, which holds zeros.
void count_experts(const Tensor& counts, const Tensor& experts, ExpertRange range,
                   int64_t count_type) {
  const Tensor sizes =
      experts.masked_select(range.holds(experts)).sub(range.start).bincount({}, range.size());
  if (count_type < 2) {
    counts.copy_(count_type == 0 ? sizes.cumsum(0) : sizes);
    return;
  }
  const Tensor used = sizes.nonzero().flatten();
  counts.slice(0, 0, used.size(0))
      .copy_(at::stack({used.add(range.start), sizes.index_select(0, used)}, 1));
}

ExpertRange checked_range(Call& call, at::IntArrayRef given, int64_t experts) {
  constexpr int64_t kMostExperts = 1 << 20;
  call.limit(kEveryProduct, experts <= kMostExperts, "expert_num is ", experts,
             ", expected at most ", kMostExperts);
  if (given.empty()) return {0, std::max<int64_t>(experts, 0)};
  call.require(given.size() == 2 && 0 <= given[0] && given[0] <= given[1] &&
                   given[1] <= (experts > 0 ? experts : kMostExperts),
               "active_expert_range is ", given, ", expected [start, end) within the experts");
  return {given[0], given[1]};
}

using Routed = std::tuple<Tensor, Tensor, Tensor, Tensor>;

bool has_older_router() {
  return !has(current_scope().running(), Capability::kExpertRanges);
}

Routed route_in_form(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("x");
  const Tensor& experts = given.tensor("expert_idx");
  const OptionalTensor scale = given.optional("scale");
  const int64_t active_rows = given.integer("active_num");
  const int64_t expert_num = given.integer("expert_num");
  const int64_t quant_mode = given.integer("quant_mode");
  const std::vector<int64_t> given_range = given["active_expert_range"].toIntVector();
  int64_t count_type = given.integer("expert_tokens_num_type");
  int64_t index_type = given.integer("row_idx_type");
  TORCH_CHECK(
      given.flag("for_310p") == has_older_router(),
      "npu_moe_init_routing_v2 has other results on atlas_inference, and this graph was traced for "
      "another product. Compile it again, with torch.compiler.config.force_disable_caches = True");
  check_choices(call, x, experts);
  call.require_on(k310P, quant_mode == -1, "quant_mode is ", quant_mode, ", expected -1");
  call.emulate_only_if(kEveryProduct, quant_mode == -1 || quant_mode == 1, "quant_mode ",
                       quant_mode, " is not emulated");
  const bool quantizes = quant_mode == 1;
  call.require(!quantizes || x.is_floating_point(), "x is int8, expected quant_mode -1 with it");
  call.require_on(kA2, 0 <= count_type && count_type <= 2, "expert_tokens_num_type is ", count_type,
                  ", expected 0 to 2");
  call.require_on(kA2, index_type == 0 || index_type == 1, "row_idx_type is ", index_type,
                  ", expected 0 or 1");
  call.require_on(kA2, count_type != 2 || expert_num > 0, "expert_num is ", expert_num,
                  ", expected the number of experts with expert_tokens_num_type 2");
  ExpertRange range = checked_range(call, given_range, expert_num);
  const bool checks_scale = scale && may_hold(x.sym_size(0).sym_gt(0));
  if (checks_scale && !quantizes) check_shape(call, "scale", *scale, {x.sym_size(0)});
  if (checks_scale && quantizes && !has_shape(*scale, {1, x.sym_size(1)}))
    check_shape(call, "scale", *scale, {range.size(), x.sym_size(1)});
  call.conclude();

  // In the older operator, every choice takes part.
  const bool is_older = !call.card_has(Capability::kExpertRanges);
  if (is_older) {
    range = {0, range.size()};
    count_type = index_type = 0;
  }
  const c10::SymInt length =
      active_rows > 0 ? experts.sym_numel().min(active_rows) : experts.sym_numel();
  const Tensor rows =
      allocate_zeros({length, x.sym_size(1)}, quantizes ? at::kChar : x.scalar_type(), x.device());
  const Tensor index = allocate_zeros({experts.sym_numel()}, at::kInt, x.device());
  const Tensor counts = allocate_zeros(
      count_type == 2 ? c10::SymDimVector{expert_num, 2} : c10::SymDimVector{range.size()},
      is_older ? at::kInt : at::kLong, x.device());
  const Tensor scales =
      is_older ? allocate_zeros({std::max<int64_t>(expert_num, 0)}, at::kInt, x.device())
               : allocate_zeros({length}, at::kFloat, x.device());
  if (!call.computes(index)) return {rows, index, counts, scales};

  const Tensor flat = experts.flatten();
  Tensor order = sorted_choices(flat);
  if (!is_older && (expert_num > 0 || !given_range.empty()))
    order = order.masked_select(range.holds(flat.index_select(0, order)));
  if (index_type == 0) {
    invert_into(index.fill_(-1), order);
  } else {
    index.slice(0, 0, order.size(0)).copy_(order);
  }
  count_experts(counts, flat, range, count_type);

  const Tensor taken = order.slice(0, 0, rows.size(0));
  if (taken.size(0) < rows.size(0))
    warn_of_undefined("npu_moe_init_routing_v2's rows after those of the active experts");
  const auto first_of = [&](const Tensor& all) { return all.slice(0, 0, taken.size(0)); };
  const Tensor values = rows_of(x, taken, experts.size(1));
  if (!quantizes) {
    first_of(rows).copy_(values);
    if (scale && !is_older) first_of(scales).copy_(rows_of(*scale, taken, experts.size(1)));
  } else if (!scale || scale->size(0) == 1) {
    quantize_rows(scale ? f32(values).mul(*scale) : f32(values), first_of(rows), first_of(scales));
  } else {
    const Tensor smooth = scale->index_select(0, flat.index_select(0, taken).sub(range.start));
    quantize_rows(f32(values).mul(smooth), first_of(rows), first_of(scales));
  }
  return {rows, index, counts, scales};
}

const Operator kRouteInForm("_moe_init_routing_v2");

// Its results' shapes and dtypes depend on the product, so a graph keeps the one it was traced for.
Routed init_routing_v2(Call& call, const NamedArguments& given) {
  const auto named = given.optional<int64_t>("x_dtype");
  call.emulate_only_if(kEveryProduct,
                       !named || (dtype_numbered(*named) == given.tensor("x").scalar_type() &&
                                  given.integer("quant_mode") == -1),
                       "an x_dtype other than x's own, or one with quantization, is not emulated");
  call.conclude();
  const auto results = kRouteInForm.call<Stack>(
      given["x"], given["expert_idx"], given["scale"], given["active_num"], given["expert_num"],
      given["expert_tokens_num_type"], given["quant_mode"], given["active_expert_range"],
      given["row_idx_type"], has_older_router());
  if (!given.flag("expert_tokens_num_flag") && !has_older_router())
    warn_of_undefined("Without expert_tokens_num_flag=True, npu_moe_init_routing_v2's counts");
  return {results[0].toTensor(), results[1].toTensor(), results[2].toTensor(),
          results[3].toTensor()};
}

Tensor compute_expert_tokens(Call& call, const Tensor& experts, int64_t count) {
  check_rank(call, "sorted_expert_for_source_row", experts, 1, 1);
  call.require(1 <= count && count <= 2048, "num_expert is ", count, ", expected 1 to 2048");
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
  call.require(may_hold(per_token.sym_le(512)), "each token has ", per_token,
               " choices, expected at most 512");
  call.require(!padded_mode, "padded_mode is True, expected False");
}

Tensor permuted(const Tensor& tokens, const Tensor& experts, std::optional<int64_t> kept) {
  const Tensor order = sorted_choices(experts);
  return rows_of(tokens, kept.value_or(0) == 0 ? order : order.slice(0, 0, kept),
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

// A row whose probability is 0 may hold anything. A finite one stays, for the probability's
// gradient.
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
  constexpr std::string_view kSortByExpert =
      "Order the rows by expert with argsort and index_select";
  constexpr std::string_view kSumByToken =
      "Restore the order with index_select, and sum each token's weighted rows";
  define(m,
         declare<init_routing>(
             "npu_moe_init_routing(Tensor x, Tensor row_idx, Tensor expert_idx, int active_num) -> "
             "(Tensor, Tensor, Tensor)")
             .device_call("aclnnMoeInitRouting")
             .accepts(kA2, {{"x", kFloats}, {"row_idx", kI32}, {"expert_idx", kI32}})
             .advises_if_lacking(kSortByExpert)
             .advises(kA2, "expert_idx", kUseInt32)
             .in_torch_npu("Return the rows sorted by expert, the position of each number of "
                           "``row_idx``, and the "
                           "sorted experts."));

  define(
      m,
      declare<route_in_form>(
          "_moe_init_routing_v2(Tensor x, Tensor expert_idx, Tensor? scale, int active_num, int "
          "expert_num, int expert_tokens_num_type, int quant_mode, int[] active_expert_range, int "
          "row_idx_type, bool for_310p) -> (Tensor, Tensor, Tensor, Tensor)")
          .device_call("aclnnMoeInitRoutingV3")
          .device_call_if(
              "for_310p", [](const c10::IValue& flag) { return flag.toBool(); },
              "aclnnMoeInitRoutingV2")
          .accepts(kA2 | k310P,
                   {{"x", kFloats | kI8}, {"expert_idx", kI32}, {"scale", kF32 | kNone}})
          .advises_if_lacking(kSortByExpert)
          .bfloat16_only_on_cards_that_have_it()
          .advises(kA2 | k310P, "expert_idx", kUseInt32)
          .reported_as("npu_moe_init_routing_v2"));

  define(
      m,
      declare<init_routing_v2>(
          "npu_moe_init_routing_v2(Tensor x, Tensor expert_idx, *, Tensor? scale=None, Tensor? "
          "offset=None, int active_num=-1, int expert_capacity=-1, int expert_num=-1, int "
          "drop_pad_mode=0, int expert_tokens_num_type=0, bool expert_tokens_num_flag=False, int "
          "quant_mode=-1, int[2] active_expert_range=[], int row_idx_type=0, int? x_dtype=None) -> "
          "(Tensor, Tensor, Tensor, Tensor)")
          .ignores({"offset", "expert_capacity"})
          .does_not_emulate({"drop_pad_mode"})
          .composite()
          .in_torch_npu("Return the rows sorted by expert, the position of each choice by row, the "
                        "counts, and "
                        "the scales."));

  define(
      m,
      declare<compute_expert_tokens>(
          "npu_moe_compute_expert_tokens(Tensor sorted_expert_for_source_row, int num_expert) -> "
          "Tensor")
          .device_call("aclnnMoeComputeExpertTokens")
          .accepts(kA2, {{"sorted_expert_for_source_row", kI32}})
          .advises_if_lacking("Count each expert's rows with bincount, and take the cumsum")
          .gradient(Gradient::kNone)
          .in_torch_npu("Return the running totals of the sorted experts."));

  define(
      m,
      declare<finalize_routing>(
          "npu_moe_finalize_routing(Tensor expanded_permuted_rows, Tensor? skip1, Tensor? skip2, "
          "Tensor? bias, Tensor? scales, Tensor expanded_src_to_dst_row, Tensor? "
          "export_for_source_row, int? drop_pad_mode=0, int? k=1) -> Tensor")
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

  define(m,
         declare<permute>(
             "npu_moe_token_permute(Tensor tokens, Tensor indices, int? num_out_tokens=None, bool "
             "padded_mode=False) -> (Tensor, Tensor)")
             .device_call("aclnnMoeTokenPermute")
             .accepts(kA2, {{"tokens", kFloats | kI8}, {"indices", kI32 | kI64}})
             .advises_if_lacking(kSortByExpert)
             .differentiable<permute_formula>()
             .in_torch_npu(
                 "Return the rows sorted by expert, and the position of each choice by row."));

  define(m,
         declare<unpermute>(
             "npu_moe_token_unpermute(Tensor permuted_tokens, Tensor sorted_indices, Tensor? "
             "probs=None, bool padded_mode=False, int[]? restore_shape=None) -> Tensor")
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

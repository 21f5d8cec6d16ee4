// The gates, which choose each token's experts. Of equal scores the earlier expert wins.
#include <ATen/ops/arange.h>

#include "ops/npu/fused.h"

namespace npu_emu::moe {
namespace {

Tensor best(const Tensor& scores, int64_t count) {
  return scores.argsort(/*stable=*/true, -1, /*descending=*/true).slice(-1, 0, count);
}

TensorTriple top_k_softmax(Call& call, const Tensor& x, const OptionalTensor& finished, int64_t k) {
  check_rank(call, "x", x, 2, 3);
  call.require_with_limit(0 <= k && may_hold(x.sym_size(-1).sym_ge(k)), k <= 1024, "k is ", k,
                          ", expected at most 1024 and at most the ", x.sym_size(-1), " experts");
  c10::SymDimVector shape(x.sym_sizes().slice(0, x.dim() - 1));
  if (finished) check_shape(call, "finished", *finished, shape);
  shape.emplace_back(k);
  const Tensor y = allocate(shape, x.scalar_type(), x.device());
  const Tensor experts = allocate_like(y, at::kInt);
  const Tensor rows = allocate_like(y, at::kInt);
  if (!call.computes(y)) return {y, experts, rows};
  const Tensor scores = f32(x).softmax(-1);
  const Tensor chosen = best(scores, k);
  y.copy_(scores.gather(-1, chosen));
  experts.copy_(finished ? chosen.masked_fill(finished->unsqueeze(-1), x.size(-1)) : chosen);
  rows.view({-1, k}).copy_(at::arange(y.numel()).view({k, -1}).t());
  return {y, experts, rows};
}

// The experts of the best groups, in rising order.
Tensor candidates_of(const Tensor& ratings, int64_t groups, int64_t kept, bool by_best_two) {
  const Tensor grouped = ratings.unflatten(1, {groups, -1});
  const int64_t size = grouped.size(2);
  const Tensor of_groups = std::get<0>(grouped.topk(by_best_two && size > 1 ? 2 : 1)).sum(-1);
  const Tensor firsts = std::get<0>(best(of_groups, kept).sort()).mul(size);
  return firsts.unsqueeze(-1).add(at::arange(size)).flatten(1);
}

TensorTriple top_k(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("x");
  const OptionalTensor bias = given.optional("bias");
  const int64_t k = given.integer("k");
  const int64_t kept_groups = given.integer("k_group");
  const int64_t groups = given.integer("group_count");
  const int64_t select_mode = given.integer("group_select_mode");
  const int64_t renorm = given.integer("renorm");
  const int64_t norm_type = given.integer("norm_type");
  check_rank(call, "x", x, 2, 2);
  const c10::SymInt count = x.sym_size(1);
  call.require_with_limit(may_divide(groups, count), may_hold(count.sym_le(2048)), "x has ", count,
                          " experts, expected at most 2048, in ", groups, " equal groups");
  call.require_with_limit(1 <= kept_groups && kept_groups <= groups, groups <= 2048, "k_group is ",
                          kept_groups, ", expected 1 to group_count, which is ", groups);
  call.require(k >= 1 && may_hold((count / groups * kept_groups).sym_ge(k)), "k is ", k,
               ", expected 1 to the number of experts in the groups kept");
  for (const auto& [name, flag] :
       {std::pair("group_select_mode", select_mode), std::pair("renorm", renorm),
        std::pair("norm_type", norm_type)}) {
    call.require(flag == 0 || flag == 1, name, " is ", flag, ", expected 0 or 1");
  }
  if (bias) check_shape(call, "bias", *bias, {count});
  const Tensor y = allocate({x.sym_size(0), k}, x.scalar_type(), x.device());
  const Tensor experts = allocate_like(y, at::kInt);
  const Tensor all_scores = allocate_zeros(x.sym_sizes(), at::kFloat, x.device());
  if (!call.computes(y)) return {y, experts, all_scores};

  const Tensor scores = norm_type == 0 ? f32(x).softmax(-1) : f32(x).sigmoid();
  const Tensor ratings = bias ? scores.add(*bias) : scores;
  const Tensor candidates = candidates_of(ratings, groups, kept_groups, select_mode == 1);
  const Tensor chosen = candidates.gather(1, best(ratings.gather(1, candidates), k));
  const Tensor weights = scores.gather(1, chosen);
  if (norm_type == 1 || renorm == 1)
    weights.div_(weights.sum(1, /*keepdim=*/true).add_(given.real("eps")));
  if (given.flag("out_flag")) all_scores.copy_(scores);
  return {y.copy_(weights.mul_(given.real("routed_scaling_factor"))), experts.copy_(chosen),
          all_scores};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<top_k_softmax>("npu_moe_gating_top_k_softmax(Tensor x, Tensor? finished=None, "
                                   "int k=1) -> (Tensor, Tensor, Tensor)")
                .device_call("aclnnMoeGatingTopKSoftmax")
                .accepts(kA2, {{"x", kFloats}, {"finished", kBool | kNone}})
                .accepts(k310P, {{"x", kF16}, {"finished", kBool | kNone}})
                .advises_if_lacking("Compute x.softmax(-1).topk(k)")
                .in_torch_npu("Return the top ``k`` of the softmax, not renormalized; "
                              "their experts; and their numbers by column."));

  define(
      m,
      declare<top_k>(
          "npu_moe_gating_top_k(Tensor x, int k, *, Tensor? bias=None, Tensor? input_ids=None, "
          "Tensor? tid2eid=None, int k_group=1, int group_count=1, int group_select_mode=0, "
          "int renorm=0, int norm_type=0, bool out_flag=False, float routed_scaling_factor=1.0, "
          "float eps=1e-20) -> (Tensor, Tensor, Tensor)")
          .device_call("aclnnMoeGatingTopK")
          .accepts(kA2, {{"x", kFloats}, {"bias", same_as("x") | kNone}})
          .advises_if_lacking("Score with softmax or sigmoid, and choose with topk")
          .does_not_emulate({"input_ids", "tid2eid"})
          .in_torch_npu(
              "Choose ``k`` experts in the best groups. Return their weights, the experts, and all "
              "the scores."));
}

}  // namespace npu_emu::moe

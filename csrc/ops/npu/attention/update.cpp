// npu_attention_update, which joins attentions over separate keys.
#include <ATen/ops/stack.h>

#include <cmath>

#include "dispatch/scratch.h"
#include "ops/npu/fused.h"

namespace npu_emu::attention {
namespace {

// `lse` is [parts, R], and `outs` is [parts, R, D].
TensorPair join_parts(Call& call, const Tensor& lse, const Tensor& outs) {
  call.require(lse.dim() == 2 && outs.dim() == 3 && has_shape(lse, outs.sym_sizes().slice(0, 2)),
               "the parts are ", lse.sym_sizes(), " and ", outs.sym_sizes(),
               " when stacked, expected each lse to be [R] and each local_out [R, D]");
  const Tensor out = allocate_zeros(outs.sym_sizes().slice(1), outs.scalar_type(), outs.device());
  const Tensor total = allocate({lse.sym_size(1)}, at::kFloat, lse.device());
  if (!call.computes(total)) return {out, total};
  const Tensor logs = lse.masked_fill(lse.isposinf(), -INFINITY);
  total.copy_(logs.logsumexp(0));
  // A part without keys may hold anything.
  const Tensor parts =
      outs.mul(logs.softmax(0).unsqueeze(2)).masked_fill_(logs.isneginf().unsqueeze(2), 0);
  out.copy_(parts.sum(0));
  return {out, total};
}

const Operator kJoinParts("_attention_update");

TensorPair attention_update(Call& call, at::TensorList lse, at::TensorList outs,
                            int64_t update_type) {
  call.require(update_type == 0 || update_type == 1, "update_type is ", update_type,
               ", expected 0 or 1");
  call.require(!lse.empty() && lse.size() == outs.size(), "lse has ", lse.size(),
               " tensors and local_out has ", outs.size(),
               ", expected equally many, and at least one");
  for (const at::TensorList list : {lse, outs}) {
    for (const Tensor& part : list) {
      call.require(part.dtype() == list[0].dtype() && has_shape(part, list[0].sym_sizes()),
                   "the tensors of a list must have one dtype and one shape");
    }
  }
  call.conclude();
  const auto stacked = [](at::TensorList parts) {
    const Unjudged part;
    const Scratch only_here;
    return at::stack(parts);
  };
  const auto [out, total] = kJoinParts.call<TensorPair>(stacked(lse), stacked(outs));
  return {out, update_type == 1 ? total : Tensor()};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<join_parts>("_attention_update(Tensor lse, Tensor local_out) -> (Tensor, Tensor)")
          .device_call("aclnnAttentionUpdate")
          .accepts(kA2, {{"lse", kF32}, {"local_out", kFloats}})
          .advises_if_lacking("Weigh each part by the softmax of the stacked lse, and add them up")
          .reported_as("npu_attention_update"));

  define(m, declare<attention_update>("npu_attention_update(Tensor[] lse, Tensor[] local_out, "
                                      "int update_type) -> (Tensor, Tensor)")
                .device_call("aclnnAttentionUpdate")
                .composite()
                .in_torch_npu(
                    "Join attentions over separate keys. Return the result, and its ``lse`` for "
                    "``update_type=1`` or else None."));
}

}  // namespace npu_emu::attention

// npu_top_k_top_p, which hides the tokens that sampling may not choose.
#include <cmath>

#include "ops/npu/fused.h"

namespace npu_emu {
namespace {

Tensor top_k_top_p(Call& call, const Tensor& logits, const OptionalTensor& p,
                   const OptionalTensor& k) {
  check_rank(call, "logits", logits, 2, 2);
  call.require(p || k, "p and k are None, expected at least one of them");
  if (p) check_shape(call, "p", *p, {logits.sym_size(0)});
  if (k) check_shape(call, "k", *k, {logits.sym_size(0)});
  Tensor out = allocate_like(logits);
  if (!call.computes(out)) return out;
  const int64_t words = logits.size(1);
  const auto [sorted, order] = logits.sort(/*stable=*/true, -1, /*descending=*/false);
  if (k) {
    const Tensor kept = k->to(at::kLong).masked_fill(k->le(0), words).clamp_max_(words);
    sorted.masked_fill_(sorted.lt(sorted.gather(1, kept.neg_().add_(words).unsqueeze(1))),
                        -INFINITY);
  }
  if (p) {
    const Tensor removed =
        f32(sorted).softmax(-1).cumsum(-1).le(f32(*p).neg().add_(1).unsqueeze(1));
    removed.select(1, -1).zero_();
    sorted.masked_fill_(removed, -INFINITY);
  }
  return out.scatter_(1, order, sorted);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m,
         declare<top_k_top_p>(
             "npu_top_k_top_p(Tensor logits, Tensor? p=None, Tensor? k=None) -> Tensor")
             .device_call("aclnnApplyTopKTopP")
             .accepts(kA2,
                      {{"logits", kFloats}, {"p", same_as("logits") | kNone}, {"k", kI32 | kNone}})
             .advises_if_lacking("Sort the logits, and use cumsum and masked_fill")
             .advises(kA2, "p", "p comes before k")
             .in_torch_npu("Return the logits, with -inf outside the top ``k`` and then outside "
                           "the top ``p``."));
}

}  // namespace npu_emu

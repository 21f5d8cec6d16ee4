// Sampling, and writes by index.
#include <cmath>
#include <map>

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

const Operator kTopKTopP =
    declare<top_k_top_p>("npu_top_k_top_p(Tensor logits, Tensor? p=None, Tensor? k=None) -> Tensor")
        .device_call("aclnnApplyTopKTopP")
        .accepts(kA2, {{"logits", kFloats}, {"p", same_as("logits") | kNone}, {"k", kI32 | kNone}})
        .advises(kA2, "p", "p comes before k")
        .gradient(Gradient::kRaises)
        .in_torch_npu(
            "Return the logits, with -inf for those outside the top ``k`` and then outside the top "
            "``p``.");

// For each place in `self`, the last row of `indices` that names it.
std::map<std::vector<int64_t>, int64_t> checked_places(Call& call, const Tensor& self,
                                                       const Tensor& indices,
                                                       const Tensor& updates) {
  check_rank(call, "indices", indices, 2);
  const int64_t depth = indices.sym_size(-1).guard_int(__FILE__, __LINE__);
  call.require(1 <= depth && depth <= self.dim(), "indices has rows of ", depth, ", expected 1 to ",
               self.dim());
  c10::SymDimVector shape(indices.sym_sizes().slice(0, indices.dim() - 1));
  shape.append(self.sym_sizes().begin() + depth, self.sym_sizes().end());
  check_shape(call, "updates", updates, shape);

  std::map<std::vector<int64_t>, int64_t> places;
  const std::vector<int64_t> all = to_integers(indices);
  for (int64_t row = 0; row < static_cast<int64_t>(all.size()) / depth; ++row) {
    const at::IntArrayRef place = at::IntArrayRef(all).slice(row * depth, depth);
    if (*std::min_element(place.begin(), place.end()) < 0) continue;
    for (int64_t dim = 0; dim < depth; ++dim) {
      call.limit(kEveryProduct, place[dim] < self.size(dim), "indices holds ", place,
                 ", expected a place in ", self.sizes());
    }
    places[place.vec()] = row;
  }
  return places;
}

void write_places(const Tensor& target, const std::map<std::vector<int64_t>, int64_t>& places,
                  const Tensor& indices, const Tensor& updates) {
  const Tensor rows =
      updates.clone().flatten(0, indices.dim() - 2);  // it may be a view of the target
  for (const auto& [place, row] : places) {
    Tensor part = target;
    for (const int64_t index : place) part = part[index];
    part.copy_(rows[row]);
  }
}

Tensor scatter_nd_update(Call& call, const Tensor& self, const Tensor& indices,
                         const Tensor& updates) {
  const auto places = checked_places(call, self, indices, updates);
  Tensor out = allocate_like(self);
  if (call.computes(out)) write_places(out.copy_(self), places, indices, updates);
  return out;
}

const Operator kScatterNd =
    declare<scatter_nd_update>(
        "npu_scatter_nd_update(Tensor self, Tensor indices, Tensor updates) -> Tensor")
        .device_call("aclnnScatterNdUpdate")
        .accepts(kA2, {{"self", kFloats | kBool | kI64 | kI8},
                       {"indices", kI32 | kI64},
                       {"updates", same_as("self")}})
        .accepts(
            k310P | k910,
            {{"self", kF32 | kF16 | kBool}, {"indices", kI32 | kI64}, {"updates", same_as("self")}})
        .gradient(Gradient::kRaises)
        .in_torch_npu("As :func:`npu_scatter_nd_update_`, on a copy.");

void scatter_into(Call& call, const Tensor& self, const Tensor& indices, const Tensor& updates) {
  const auto places = checked_places(call, self, indices, updates);
  check_writable(call, "self", self);
  if (call.computes(self)) write_places(self, places, indices, updates);
}

const Operator kScatterInto =
    declare<scatter_into>(
        "_scatter_nd_update(Tensor(a!) target, Tensor indices, Tensor updates) -> ()")
        .follows(kScatterNd)
        .renames("self", "target")
        .reported_as("npu_scatter_nd_update");

Tensor scatter_nd_update_(const Tensor& self, const Tensor& indices, const Tensor& updates) {
  if (needs_gradient(self) || needs_gradient(updates))
    return store_in(self, kScatterNd.call(self, indices, updates));
  return update(self,
                [&](const Tensor& target) { kScatterInto.call<void>(target, indices, updates); });
}

const Operator kScatterInPlace =
    declare<scatter_nd_update_>(
        "npu_scatter_nd_update_(Tensor(a!) self, Tensor indices, Tensor updates) -> Tensor(a!)")
        .composite()
        .in_torch_npu(
            "Give each place that a row of ``indices`` names its slice of ``updates``. A row with "
            "a negative index is skipped.");

}  // namespace
}  // namespace npu_emu

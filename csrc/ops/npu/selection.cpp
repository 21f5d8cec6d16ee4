// Sampling, and writes by index.
#include <cmath>
#include <unordered_set>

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

// The rows of `indices` that are written: for each place in `self`, the last that names it.
std::vector<int64_t> checked_rows(Call& call, const Tensor& self, const Tensor& indices,
                                  const Tensor& updates) {
  check_rank(call, "indices", indices, 2);
  const int64_t depth = indices.sym_size(-1).guard_int(__FILE__, __LINE__);
  call.require(1 <= depth && depth <= self.dim(), "indices has rows of ", depth, ", expected 1 to ",
               self.dim());
  c10::SymDimVector shape(indices.sym_sizes().slice(0, indices.dim() - 1));
  shape.append(self.sym_sizes().begin() + depth, self.sym_sizes().end());
  check_shape(call, "updates", updates, shape);

  std::vector<int64_t> rows;
  std::unordered_set<int64_t> taken;
  const std::vector<int64_t> all = to_integers(indices);
  for (int64_t row = static_cast<int64_t>(all.size()) / depth - 1; row >= 0; --row) {
    const at::IntArrayRef place = at::IntArrayRef(all).slice(row * depth, depth);
    if (*std::min_element(place.begin(), place.end()) < 0) continue;
    int64_t number = 0;
    for (int64_t dim = 0; dim < depth; ++dim) {
      call.limit(kEveryProduct, place[dim] < self.size(dim), "indices holds ", place,
                 ", expected a place in ", self.sizes());
      number = number * self.size(dim) + place[dim];
    }
    if (taken.insert(number).second) rows.push_back(row);
  }
  return rows;
}

void write_rows(const Tensor& target, const std::vector<int64_t>& rows, const Tensor& indices,
                const Tensor& updates) {
  const Tensor chosen = index_tensor(rows);
  const auto rows_of = [&](const Tensor& all) {
    return all.flatten(0, indices.dim() - 2).index_select(0, chosen);
  };
  c10::List<OptionalTensor> places;
  for (const Tensor& along_axis : rows_of(indices).unbind(1)) places.push_back(along_axis);
  target.index_put_(places, rows_of(updates));
}

Tensor scatter_nd_update(Call& call, const Tensor& self, const Tensor& indices,
                         const Tensor& updates) {
  const std::vector<int64_t> rows = checked_rows(call, self, indices, updates);
  Tensor out = allocate_like(self);
  if (call.computes(out)) write_rows(out.copy_(self), rows, indices, updates);
  return out;
}

const Operator kScatterNd("npu_scatter_nd_update");

void scatter_into(Call& call, const Tensor& self, const Tensor& indices, const Tensor& updates) {
  const std::vector<int64_t> rows = checked_rows(call, self, indices, updates);
  check_writable(call, "self", self);
  if (call.computes(self)) write_rows(self, rows, indices, updates);
}

const Operator kScatterInto("_scatter_nd_update");

Tensor scatter_nd_update_(const Tensor& self, const Tensor& indices, const Tensor& updates) {
  if (needs_gradient(self) || needs_gradient(updates))
    return store_in(self, kScatterNd.call(self, indices, updates));
  return update(self,
                [&](const Tensor& target) { kScatterInto.call<void>(target, indices, updates); });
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

  define(m, declare<scatter_nd_update>(
                "npu_scatter_nd_update(Tensor self, Tensor indices, Tensor updates) -> Tensor")
                .device_call("aclnnScatterNdUpdate")
                .accepts(kA2, {{"self", kFloats | kBool | kI64 | kI8},
                               {"indices", kI32 | kI64},
                               {"updates", same_as("self")}})
                .accepts(k310P | k910, {{"self", kF32 | kF16 | kBool},
                                        {"indices", kI32 | kI64},
                                        {"updates", same_as("self")}})
                .in_torch_npu("As :func:`npu_scatter_nd_update_`, on a copy."));

  define(m, declare<scatter_into>(
                "_scatter_nd_update(Tensor(a!) target, Tensor indices, Tensor updates) -> ()")
                .follows("npu_scatter_nd_update")
                .renames("self", "target")
                .reported_as("npu_scatter_nd_update")
                .gradient(Gradient::kNone));

  define(
      m,
      declare<scatter_nd_update_>(
          "npu_scatter_nd_update_(Tensor(a!) self, Tensor indices, Tensor updates) -> Tensor(a!)")
          .composite()
          .in_torch_npu(
              "Give each place that a row of ``indices`` names its slice of ``updates``. A "
              "row with a negative index is skipped."));
}

}  // namespace npu_emu

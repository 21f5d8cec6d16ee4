// npu_scatter_nd_update, which writes rows by index.
#include <unordered_set>

#include "dispatch/in_place.h"
#include "ops/npu/fused.h"
#include "ops/npu/indices.h"

namespace npu_emu {
namespace {

// The rows of `indices` that are written: for each place in `self`, the last that names it.
std::vector<int64_t> checked_updates(Call& call, const Tensor& self, const Tensor& indices,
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
  const auto chosen_rows_of = [&](const Tensor& all) {
    return all.flatten(0, indices.dim() - 2).index_select(0, chosen);
  };
  c10::List<OptionalTensor> places;
  for (const Tensor& along_axis : chosen_rows_of(indices).unbind(1)) places.push_back(along_axis);
  target.index_put_(places, chosen_rows_of(updates));
}

Tensor scatter_nd_update(Call& call, const Tensor& self, const Tensor& indices,
                         const Tensor& updates) {
  const std::vector<int64_t> rows = checked_updates(call, self, indices, updates);
  Tensor out = allocate_like(self);
  if (call.computes(out)) write_rows(out.copy_(self), rows, indices, updates);
  return out;
}

const Operator kScatterNd("npu_scatter_nd_update");

void scatter_into(Call& call, const Tensor& self, const Tensor& indices, const Tensor& updates) {
  const std::vector<int64_t> rows = checked_updates(call, self, indices, updates);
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

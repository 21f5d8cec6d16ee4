#include "ops/npu/attention/layout.h"

#include <algorithm>

#include "judge/warnings.h"
#include "ops/npu/indices.h"

namespace npu_emu::attention {
namespace {

constexpr std::string_view kViewed = "BNSD";

// In sparse_mode 0, the caller promises that the mask hides all keys outside the band. The device
// may skip those keys.
void warn_if_promise_is_broken(const Tensor& hidden, Band promised) {
  if (promised.lowest <= -hidden.size(1) && promised.highest >= hidden.size(2)) return;
  const Tensor visible = (hidden.stride(0) == 0 ? hidden.slice(0, 0, 1) : hidden).logical_not();
  if (!visible.triu(promised.highest + 1)
           .logical_or_(visible.tril(promised.lowest - 1))
           .any()
           .item<bool>())
    return;
  warn_once(
      "atten_mask leaves keys visible outside the band that the pre and next tokens promise. "
      "npu_emu follows the mask, but the device may skip them.");
}

}  // namespace

Tensor Layout::checked_view(Call& call, const char* name, const Tensor& tensor,
                            const c10::SymInt& heads) const {
  const auto rank = static_cast<int64_t>(axes_.size());
  call.require(tensor.dim() == rank, name, " has rank ", tensor.dim(), ", expected the axes ",
               axes_);
  const c10::SymInt size = tensor.sym_size(static_cast<int64_t>(axes_.find_first_of("HN")));
  call.require(has('H') ? may_divide(heads, size) : may_equal(heads, size), name, " has shape ",
               tensor.sym_sizes(), ", expected ", axes_, " with ", heads, " heads");
  return view(tensor, heads);
}

Tensor Layout::view(const Tensor& tensor, const c10::SymInt& heads) const {
  std::string axes = axes_;
  Tensor spelled = tensor;
  if (has('H')) {
    axes.replace(axes.size() - 1, 1, "ND");
    spelled = spelled.unflatten_symint(-1, {heads, spelled.sym_size(-1) / heads});
  }
  if (is_packed()) {
    axes = "B" + axes.replace(axes.find('T'), 1, "S");
    spelled = spelled.unsqueeze(0);
  }
  c10::DimVector order;
  for (const char axis : kViewed) order.push_back(static_cast<int64_t>(axes.find(axis)));
  return spelled.permute(order);
}

c10::SymDimVector Layout::shape_of(c10::SymIntArrayRef viewed) const {
  c10::SymDimVector shape;
  for (const char axis : axes_) {
    shape.push_back(axis == 'H' ? viewed[1] * viewed[3]
                                : viewed[kViewed.find(axis == 'T' ? 'S' : axis)]);
  }
  return shape;
}

void check_head_counts(Call& call, const c10::SymInt& heads, const c10::SymInt& key_heads) {
  call.require_with_limit(may_hold(heads.sym_ge(1)), may_hold(heads.sym_le(256)), "there are ",
                          heads, " query heads, expected 1 to 256");
  call.require(may_divide(key_heads, heads), "there are ", key_heads,
               " key heads, expected a divisor of the ", heads, " query heads");
}

void check_heads(Call& call, const Heads& heads) {
  const auto& [query, key, value] = heads;
  call.require(may_equal(key.sym_size(0), query.sym_size(0)) &&
                   may_equal(key.sym_size(3), query.sym_size(3)),
               "key is ", key.sym_sizes(),
               " as BNSD, expected the batches and the head size of query, ", query.sym_sizes());
  call.require(
      has_shape(value, {key.sym_size(0), key.sym_size(1), key.sym_size(2), value.sym_size(3)}),
      "value is ", value.sym_sizes(), " as BNSD, expected the batches, heads and tokens of key, ",
      key.sym_sizes());
}

Extents from_totals(Call& call, const char* name, at::IntArrayRef totals, const Tensor& view) {
  Extents extents;
  int64_t start = 0;
  for (const int64_t total : totals) {
    call.limit(kEveryProduct, start <= total && total <= view.size(2), name, " holds ", total,
               " after ", start, ", expected running totals of at most ", view.size(2), " tokens");
    extents.push_back({0, start, total - start});
    start = total;
  }
  return extents;
}

void warn_of_spare_tokens(const Extents& queries, const Tensor& view) {
  const int64_t covered = queries.empty() ? 0 : queries.back().start + queries.back().length;
  if (covered < view.size(2))
    warn_of_undefined("The attention of the TND tokens after the last sequence");
}

Extents from_lengths(Call& call, const char* name, at::IntArrayRef lengths, int64_t batches,
                     int64_t longest) {
  call.require(lengths.size() <= 1 || static_cast<int64_t>(lengths.size()) >= batches, name,
               " has ", lengths.size(), " lengths, expected 1 or at least ", batches);
  Extents extents;
  for (int64_t batch = 0; batch < batches; ++batch) {
    const int64_t length = lengths.empty() ? longest : lengths[lengths.size() == 1 ? 0 : batch];
    call.limit(kEveryProduct, 0 <= length && length <= longest, name, " holds ", length,
               ", expected a length from 0 to ", longest);
    extents.push_back({batch, 0, length});
  }
  return extents;
}

int64_t longest_of(const Extents& extents) {
  int64_t longest = 0;
  for (const Extent& extent : extents) longest = std::max(longest, extent.length);
  return longest;
}

Tensor corner_of(const Tensor& all, int64_t batch, const Sequence& sequence) {
  const int64_t rows = sequence.query.size(1);
  const int64_t keys = sequence.key.size(1);
  return all[all.size(0) == 1 ? 0 : batch]
      .slice(1, 0, rows)
      .slice(2, 0, keys)
      .expand({sequence.query.size(0), rows, keys});
}

bool Visibility::has_compressed_shape() const {
  constexpr int64_t kSide = 2048;
  return mask && mask->dim() >= 2 && may_equal(mask->sym_size(-1), kSide) &&
         may_equal(mask->sym_size(-2), kSide) && may_equal(mask->sym_numel(), kSide * kSide);
}

void Visibility::check_compressed(Call& call) const {
  const Tensor& given = mask.value();
  call.require(has_compressed_shape(), "atten_mask has shape ", given.sym_sizes(),
               ", expected [2048, 2048] in sparse_mode ", mode, ", whatever the lengths");
  if (given.is_meta()) return;
  call.limit(
      kEveryProduct,
      to_integers(given.slice(-1, 0, 2).slice(-2, 0, 2).ne(0)) == std::vector<int64_t>{0, 1, 0, 0},
      "the compressed atten_mask must be nonzero strictly above its diagonal, where it hides");
}

void Visibility::apply(Sequence& sequence, int64_t batch) const {
  if (!mask) return;
  const int64_t before = std::clamp(pre, -Band::kFar, Band::kFar);
  const int64_t after = std::clamp(next, -Band::kFar, Band::kFar);
  const int64_t surplus = sequence.key.size(1) - sequence.query.size(1);
  if (mode == 4) {
    sequence.band = {surplus - before, surplus + after};
  } else if (is_compressed()) {
    sequence.band.highest = mode == 3 ? surplus : 0;
  } else {
    sequence.hidden = corner_of(*mask, batch, sequence);
    if (mode == 0) warn_if_promise_is_broken(sequence.hidden, {-before, after});
  }
}

}  // namespace npu_emu::attention

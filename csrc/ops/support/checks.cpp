#include "ops/support/checks.h"

#include <algorithm>
#include <vector>

#include "ops/support/memory.h"

namespace npu_emu {
namespace {

// Marks the offset of every element from `dimension` on; false if one was marked before.
bool mark_offsets(const Tensor& tensor, int64_t dimension, int64_t offset,
                  std::vector<bool>& marked) {
  if (dimension == tensor.dim()) {
    if (marked[offset]) return false;
    marked[offset] = true;
    return true;
  }
  for (int64_t i = 0; i < tensor.size(dimension); ++i) {
    if (!mark_offsets(tensor, dimension + 1, offset + i * tensor.stride(dimension), marked)) {
      return false;
    }
  }
  return true;
}

// This test is exact, while at::has_internal_overlap sees only zero strides.
bool overlaps_itself(const Tensor& tensor) {
  if (tensor.numel() == 0) return false;
  int64_t extent = 1;
  bool nested = true;
  for (const int64_t dimension : innermost_first(tensor)) {
    if (tensor.size(dimension) > 1 && tensor.stride(dimension) < extent) nested = false;
    extent += (tensor.size(dimension) - 1) * tensor.stride(dimension);
  }
  if (nested) return false;
  if (tensor.numel() > extent) return true;
  std::vector<bool> marked(extent);
  return !mark_offsets(tensor, 0, 0, marked);
}

}  // namespace

bool has_shape(const Tensor& tensor, c10::SymIntArrayRef shape) {
  const c10::SymIntArrayRef sizes = tensor.sym_sizes();
  return std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(),
                    [](const auto& a, const auto& b) { return may_equal(a, b); });
}

bool broadcasts_to(const Tensor& tensor, c10::SymIntArrayRef shape) {
  const c10::SymIntArrayRef sizes = tensor.sym_sizes();
  return std::equal(sizes.begin(), sizes.end(), shape.begin(), shape.end(),
                    [](const auto& a, const auto& b) { return is_one(a) || may_equal(a, b); });
}

void check_rank(Call& call, const char* name, const Tensor& tensor, int64_t lowest,
                int64_t highest) {
  if (lowest == highest) {
    return call.require(tensor.dim() == lowest, name, " has rank ", tensor.dim(), ", expected ",
                        lowest);
  }
  call.require(lowest <= tensor.dim() && tensor.dim() <= highest, name, " has rank ", tensor.dim(),
               ", expected ", lowest, " to ", highest);
}

void check_shape(Call& call, const char* name, const Tensor& tensor, c10::SymIntArrayRef expected) {
  call.require(has_shape(tensor, expected), name, " has shape ", tensor.sym_sizes(), ", expected ",
               expected);
}

void check_not_empty(Call& call, const char* name, const Tensor& tensor, Products products) {
  call.require_on(products, may_hold(tensor.sym_numel().sym_ne(0)), name, " has shape ",
                  tensor.sym_sizes(), ", expected a tensor that is not empty");
}

void check_one_or_each(Call& call, const char* name, const Tensor& tensor,
                       const c10::SymInt& length) {
  call.require(tensor.dim() == 1 && (is_one(tensor.sym_size(0)) || has_shape(tensor, {length})),
               name, " has shape ", tensor.sym_sizes(), ", expected [1] or [", length, "]");
}

void check_writable(Call& call, const char* name, const Tensor& tensor) {
  if (tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) return;
  call.limit(kEveryProduct, !overlaps_itself(tensor), name, " has shape ", tensor.sizes(),
             " and strides ", tensor.strides(),
             ", expected strides under which its elements do not overlap");
}

void check_out(Call& call, const Tensor& out, c10::SymIntArrayRef shape) {
  check_shape(call, "out", out, shape);
  check_writable(call, "out", out);
}

c10::SymDimVector halved_shape(Call& call, const char* name, const Tensor& x, int64_t dim) {
  check_rank(call, name, x, 1);
  call.require(-x.dim() <= dim && dim < x.dim(), "dim is ", dim, ", expected ", -x.dim(), " to ",
               x.dim() - 1);
  call.require(may_divide(2, x.sym_size(dim)), name, " has shape ", x.sym_sizes(),
               ", expected an even size along dim");
  c10::SymDimVector shape(x.sym_sizes());
  shape[c10::maybe_wrap_dim(dim, x.dim())] /= 2;
  return shape;
}

}  // namespace npu_emu

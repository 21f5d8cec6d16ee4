// aclnnInplaceFillTensor and aclnnInplaceFillScalar.
#include "kernels/fill.h"

#include <ATen/Dispatch_v2.h>
#include <ATen/core/Formatting.h>

#include <cstring>
#include "dispatch/in_place.h"

#include "dispatch/gradients.h"
#include "ops/core/library.h"
#include "ops/support/checks.h"
#include "ops/support/launch.h"
#include "ops/support/memory.h"

namespace npu_emu {
namespace {

static_assert(kernels::Fill::kMaxRank == kMaxRank);

// Order does not matter to a fill, so this walks memory upwards, skips expanded dimensions and
// merges adjacent ones. Returns the number of elements that are left.
int64_t describe_view(const Tensor& self, kernels::Fill& job) {
  job.dimensions[0] = {1, job.width};
  job.rank = 1;
  int64_t elements = 1;
  for (const int64_t index : innermost_first(self)) {
    if (self.size(index) == 1 || self.stride(index) == 0) continue;
    const kernels::Fill::Dimension next{self.size(index), self.stride(index) * job.width};
    auto& last = job.dimensions.at(job.rank - 1);
    if (elements == 1) {
      last = next;
    } else if (next.stride == last.size * last.stride) {
      last.size *= next.size;
    } else {
      job.dimensions.at(job.rank++) = next;
    }
    elements *= next.size;
  }
  return elements;
}

// `value` has one element, of self's dtype.
void launch_fill(const Tensor& self, Tensor value) {
  // A lazy view stores the conjugate or the negation of what it shows.
  if (self.is_conj()) value = value.conj();
  if (self.is_neg()) value = value._neg_view();
  if (value.is_conj() || value.is_neg()) value = value.resolve_conj().resolve_neg();

  kernels::Fill job{};
  job.data = static_cast<uint8_t*>(self.mutable_data_ptr());
  job.width = self.element_size();
  std::memcpy(job.element.data(), value.const_data_ptr(), job.width);
  const int64_t elements = describe_view(self, job);
  launch(job, elements);
}

const Operator kFillWithTensor("_fill_with_tensor");

// Converts a number as Tensor.fill_ does. Returns an undefined tensor if the number overflows.
Tensor to_element(const at::Scalar& value, Dtype dtype) {
  Tensor element = allocate({}, dtype, at::kCPU);
  try {
    AT_DISPATCH_V2(dtype, "fill_",
                   AT_WRAP([&] { *element.mutable_data_ptr<scalar_t>() = value.to<scalar_t>(); }),
                   AT_EXPAND(AT_ALL_TYPES_AND_COMPLEX), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES),
                   at::kHalf, at::kBFloat16, at::kBool);
  } catch (const std::exception&) {
    return {};
  }
  return element;
}

const Operator kFillWithScalar("_fill_with_scalar");

// Fills one element of self's dtype and rank, so that it is judged as self would be.
template <typename Value>
Tensor filled_element(const Operator& fill, const Tensor& self, const Value& value) {
  const Tensor element = self.new_empty(c10::DimVector(self.dim(), 1));
  fill.call<void>(element, value);
  return element.squeeze();
}

// While tracing, torch's own fill_ makes the write, except to an expanded view. Tracing misreads
// torch's write to an expanded view, and our write to a view that has a storage offset.
bool is_filled_by_torch(const Tensor& self) {
  if (!is_traced(self)) return false;
  for (int64_t dim = 0; dim < self.dim(); ++dim) {
    if (!TORCH_GUARD_OR_FALSE(self.sym_stride(dim).sym_eq(0)) || is_one(self.sym_size(dim)))
      continue;
    TORCH_CHECK(self.sym_storage_offset() == 0,
                "fill_: torch cannot trace a write to an expanded view that has a storage offset");
    return false;
  }
  return true;
}

Tensor fill_in_place(const Operator& fill, const Tensor& self, const c10::IValue& value) {
  return overwrite_eagerly(self, [&](const Tensor& all) { fill.call<void>(all, value); });
}

}  // namespace

void fill_with_tensor(Call& call, const Tensor& self, const Tensor& value) {
  check_rank(call, "self", self, 0);
  call.require(value.dim() == 0 || has_shape(value, {1}), "value has shape ", value.sym_sizes(),
               ", expected [] or [1]");
  if (call.computes(self)) launch_fill(self, value.detach().to(self.scalar_type()));
}

void fill_with_scalar(Call& call, const Tensor& self, const at::Scalar& value) {
  check_rank(call, "self", self, 0);
  if (value.isSymbolic()) return;
  Tensor element = to_element(value, self.scalar_type());
  if (!element.defined()) {
    call.limit(kEveryProduct, false, "value is ", value, ", expected a number that converts to ",
               torch_name(self.scalar_type()), " without overflow");
  }
  if (call.computes(self)) launch_fill(self, std::move(element));
}

// Where autograd has to record the write, torch's own fill_ does the writing. See also Note [Traced
// writes].
Tensor route_fill_tensor(const Tensor& self, const Tensor& value) {
  const bool passes_gradient =
      needs_gradient(value) && (self.is_floating_point() || self.is_complex());
  if (!needs_gradient(self) && !passes_gradient && !is_filled_by_torch(self)) {
    return fill_in_place(kFillWithTensor, self, value);
  }
  const Tensor element = filled_element(kFillWithTensor, self, value);
  if (!passes_gradient) return self.fill_(element);
  return self.fill_(
      with_gradient(value.to(self.scalar_type()).squeeze(), element.clone(), "aten::alias"));
}

Tensor route_fill_scalar(const Tensor& self, const at::Scalar& value) {
  if (needs_gradient(self) || is_filled_by_torch(self)) {
    return self.fill_(filled_element(kFillWithScalar, self, value));
  }
  return fill_in_place(kFillWithScalar, self, value);
}
}  // namespace npu_emu

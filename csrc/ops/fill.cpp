// fill_: aclnnInplaceFillTensor and aclnnInplaceFillScalar.
#include "ops/fill.h"

#include <ATen/Dispatch.h>
#include <ATen/ops/real.h>
#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cstring>

#include "kernels/fill.h"
#include "ops/support/gradients.h"
#include "ops/support/launch.h"
#include "ops/support/memory.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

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
void compute(const Tensor& self, Tensor value) {
  if (!has_values(self)) return;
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

// As Tensor.fill_ converts a number.
Tensor to_element(const Call& call, const at::Scalar& value, Dtype dtype) {
  Tensor element = allocate({}, dtype, at::kCPU);
  try {
    AT_DISPATCH_ALL_TYPES_AND_COMPLEX_AND3(
        at::kHalf, at::kBFloat16, at::kBool, dtype, "fill_",
        [&] { *element.mutable_data_ptr<scalar_t>() = value.to<scalar_t>(); });
  } catch (const std::exception&) {
    call.refuse(c10::str("value is ", value, ", expected a number that converts to ",
                         torch_name(dtype), " without overflow."));
  }
  return element;
}

void fill_with_scalar(Tensor& self, const at::Scalar& value) {
  check_dense({{"self", self}});
  const Call call("fill_", "aclnnInplaceFillScalar");
  call.check_dtypes({self.scalar_type(), kOmitted});
  check_rank(call, "self", self, 0);
  if (!value.isSymbolic()) compute(self, to_element(call, value, self.scalar_type()));
}

void write(Tensor& self, const Tensor& value) {
  dispatched<fill_with_tensor>("npu_emu::_fill_with_tensor").call(self, value);
}

void write(Tensor& self, const at::Scalar& value) {
  dispatched<fill_with_scalar>("npu_emu::_fill_with_scalar").call(self, value);
}

// Records a fill that has been done. `value` is absent for a number.
struct Fill : torch::autograd::Function<Fill> {
  static Tensor forward(AutogradContext* context, const Tensor& self, const OptionalTensor& value) {
    context->mark_dirty({self});
    context->saved_data["value_needs_gradient"] = value && value->requires_grad();
    context->saved_data["value_is_real"] = value && !value->is_complex();
    context->saved_data["value_is_vector"] = value && value->dim() == 1;
    return self;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    Tensor sum;
    if (context->saved_data["value_needs_gradient"].toBool()) {
      sum = gradients[0].sum();
      if (sum.is_complex() && context->saved_data["value_is_real"].toBool()) sum = at::real(sum);
      if (context->saved_data["value_is_vector"].toBool()) sum = sum.unsqueeze(0);
    }
    return {at::zeros_like(gradients[0]), sum};
  }
};

template <typename Value>
Tensor& fill_(Tensor& self, const Value& value) {
  OptionalTensor tensor_value;
  if constexpr (std::is_same_v<Value, Tensor>) tensor_value = value;
  const bool value_needs_gradient = tensor_value && needs_gradient(*tensor_value);
  const bool recorded = (needs_gradient(self) || value_needs_gradient) &&
                        torch::autograd::isDifferentiableType(self.scalar_type());
  // mark_dirty would refuse a leaf only after it was overwritten.
  torch::autograd::check_inplace(self, recorded);
  overwrite(self, [&] { write(self, value); });
  if (recorded) Fill::apply(self, tensor_value);
  return self;
}

}  // namespace

void fill_with_tensor(Tensor& self, const Tensor& value) {
  check_dense({{"self", self}, {"value", value}});
  const Call call("fill_");
  call.check_dtypes({self.scalar_type(), value.scalar_type()});
  check_rank(call, "self", self, 0);
  call.require(value.dim() == 0 || has_shape(value, {1}), "value has shape ", value.sym_sizes(),
               ", expected [] or [1]");
  if (!self.is_meta()) compute(self, value.detach().to(self.scalar_type()));
}

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library, "fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)")
      .composite<fill_<Tensor>>();
  Operator(library, "fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)")
      .composite<fill_<at::Scalar>>();
  Operator(library, "_fill_with_tensor(Tensor(a!) target, Tensor value) -> ()")
      .kernel<fill_with_tensor>()
      .mutating()
      .without_gradient();
  Operator(library, "_fill_with_scalar(Tensor(a!) target, Scalar value) -> ()")
      .kernel<fill_with_scalar>()
      .mutating()
      .without_gradient();
}

}  // namespace npu_emu

// fake_quantize: quantize and dequantize in one pass, with a straight-through gradient.
#include "kernels/fake_quantize.h"

#include <torch/csrc/autograd/custom_function.h>

#include <cstring>

#include "kernels/apply_mask.h"
#include "ops/quantize.h"
#include "ops/support/channels.h"
#include "ops/support/gradients.h"
#include "ops/support/masks.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The second result, made only if `WithMask`, marks the elements that pass a gradient.
template <bool WithMask>
std::tuple<Tensor, Tensor> run(const Tensor& x, const Tensor& scales,
                               const OptionalTensor& zero_points, Dtype dtype, int64_t axis) {
  check_dense({{"x", x}, {"scales", scales}, {"zero_points", zero_points}});
  check_quantize(Call("fake_quantize"), x, scales, zero_points, dtype, axis);
  Tensor out = allocate(x.sym_sizes(), x.scalar_type(), x.device());
  Tensor mask = WithMask ? allocate({mask_bytes(x.sym_numel())}, at::kByte, x.device()) : Tensor();
  if (has_values(out)) {
    uint8_t* bits = WithMask ? mask.mutable_data_ptr<uint8_t>() : nullptr;
    if (WithMask) std::memset(bits + mask.numel() - kMaskAlignment, 0, kMaskAlignment);
    const auto [lowest, highest] = code_range(plain_integer(dtype));
    launch_over_channels<kernels::FakeQuantize>(x, out, {scales, zero_points, axis}, lowest,
                                                highest, bits);
  }
  return {out, mask};
}

Tensor fake_quantize(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points,
                     Dtype dtype, int64_t axis) {
  return std::get<0>(run<false>(x, scales, zero_points, dtype, axis));
}

// No product restricts this: it is part of our gradient, not an operator of the device.
Tensor keep_where(const Tensor& gradient, const Tensor& mask) {
  check_dense({{"gradient", gradient}, {"mask", mask}});
  TORCH_CHECK(is_kernel_float(gradient.scalar_type()) && mask.scalar_type() == at::kByte &&
                  has_shape(mask, {mask_bytes(gradient.sym_numel())}),
              "fake_quantize: the gradient does not match the mask that forward saved");
  Tensor out = allocate(gradient.sym_sizes(), gradient.scalar_type(), gradient.device());
  if (has_values(out)) {
    const Tensor input = row_major(gradient);
    const Tensor bits = row_major(mask);
    launch(kernels::ApplyMask{source(input), bits.const_data_ptr<uint8_t>(), 1, target(out)},
           out.numel());
  }
  return out;
}

constexpr const char* kKeepWhere = "npu_emu::_keep_where";

// `compute` gives a result and a mask, and the gradient is the incoming one under that mask.
struct StraightThrough : torch::autograd::Function<StraightThrough> {
  static Tensor forward(AutogradContext* context, const Tensor& /*input*/,
                        c10::function_ref<std::tuple<Tensor, Tensor>()> compute) {
    const auto [out, mask] = compute();
    context->save_for_backward({mask});
    return out;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const Tensor mask = context->get_saved_variables()[0];
    return {dispatched<keep_where>(kKeepWhere).call(gradients[0], mask), {}};
  }
};

Tensor fake_quantize_autograd(const Tensor& x, const Tensor& scales,
                              const OptionalTensor& zero_points, Dtype dtype, int64_t axis) {
  refuse_parameter_gradients("fake_quantize", scales, zero_points);
  if (!needs_gradient(x)) {
    return call_below_autograd<fake_quantize>("npu_emu::fake_quantize", x, scales, zero_points,
                                              dtype, axis);
  }
  return StraightThrough::apply(x, [&] {
    return call_below_autograd<run<true>>("npu_emu::_fake_quantize_with_mask", x, scales,
                                          zero_points, dtype, axis);
  });
}

Tensor keep_where_autograd(const Tensor& gradient, const Tensor& mask) {
  const auto compute = [&] {
    return std::tuple(call_below_autograd<keep_where>(kKeepWhere, gradient, mask), mask);
  };
  return needs_gradient(gradient) ? StraightThrough::apply(gradient, compute)
                                  : std::get<0>(compute());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "fake_quantize(Tensor x, Tensor scales, Tensor? zero_points=None, ScalarType dtype=1, "
           "int axis=1) -> Tensor")
      .kernel<fake_quantize>()
      .autograd<fake_quantize_autograd>();
  Operator(library,
           "_fake_quantize_with_mask(Tensor x, Tensor scales, Tensor? zero_points, "
           "ScalarType dtype, int axis) -> (Tensor, Tensor)")
      .kernel<run<true>>()
      .without_gradient();
  Operator(library, "_keep_where(Tensor gradient, Tensor mask) -> Tensor")
      .kernel<keep_where>()
      .autograd<keep_where_autograd>();
}

}  // namespace npu_emu

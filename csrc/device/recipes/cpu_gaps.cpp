// The calls that the device takes, though the CPU's kernels do not.
#include <ATen/ops/unique_consecutive.h>
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>

#include "device/recipes/recipes.h"
#include "device/recipes/widening.h"

namespace npu_emu::device {
namespace {

// The device's addmv takes any mix of floats, which all promote to float32.
void matrix_times_vector(const HostCall& call) {
  const Dtypes given{call[0].toTensor().scalar_type(), call[1].toTensor().scalar_type(),
                     call[2].toTensor().scalar_type()};
  if (given.members().size() == 1 || !(given - kFloats).empty())
    return widen_if_cpu_lacks_dtype(call);
  run_widened(call, {kF16 | kBF16, at::kFloat, at::kFloat}, [&] { call.run_cpu_kernel(); });
}

void add_relu(const HostCall& call) {
  const Tensor x = call[0].toTensor();
  const at::Scalar alpha = call.named("alpha").toScalar();
  if (x.scalar_type() != at::kByte) return widen_16_bits(call);
  give_result(call, (call[1].isTensor() ? x.add(call[1].toTensor(), alpha)
                                        : x.add(call[1].toScalar(), alpha))
                        .relu_());
}

void running_extreme(const HostCall& call) {
  const Tensor given = call.named("indices").toTensor();
  const Tensor places = given.to(at::kLong);
  call.named("indices") = places;
  call.run_cpu_kernel();
  given.copy_(places);
}

// A complex number is a row of two real ones.
void unique_consecutive(const HostCall& call) {
  const Tensor x = call[0].toTensor();
  if (!x.is_complex()) return widen_if_cpu_lacks_dtype(call);
  const auto dim = call.named("dim").toOptional<int64_t>();
  const auto [values, inverse, counts] = at::unique_consecutive(
      at::view_as_real((dim ? x : x.flatten()).resolve_conj()), call[1].toBool(), call[2].toBool(),
      dim ? c10::maybe_wrap_dim(*dim, x.dim()) : 0);
  call.give(at::view_as_complex(values.contiguous()),
            dim || !call[1].toBool() ? inverse : inverse.view(x.sizes()), counts);
}

void sign(const HostCall& call) {
  const Tensor x = call[0].toTensor();
  if (!x.is_complex()) return widen_if_cpu_lacks_dtype(call);
  give_result(call, x.sgn());
}

// The CPU refuses p = 0, for which a slice's norm is the number of its nonzero elements.
void renorm(const HostCall& call) {
  const Tensor x = call[0].toTensor();
  if (!call.named("p").toScalar().equal(0) || x.dim() < 2) return widen_16_bits(call);
  const int64_t dim = call.named("dim").toInt();
  const double limit = call.named("maxnorm").toScalar().toDouble();
  TORCH_CHECK(limit >= 0, "renorm: expected maxnorm to be >= 0 but got ", limit);
  std::vector<int64_t> shape(x.dim(), 1);
  shape[c10::maybe_wrap_dim(dim, x.dim())] = x.size(dim);
  const Tensor norms = x.movedim(dim, 0).flatten(1).ne(0).sum(1).to(at::kFloat).view(shape);
  const Tensor factors = norms.add(1e-7).reciprocal_().mul_(limit).masked_fill_(norms.le(limit), 1);
  give_result(call, x.mul(factors).to(x.scalar_type()));
}

// The CPU lacks half_to_float.
void widen_if_asked(const HostCall& call) {
  if (IValue& half_to_float = call.named("half_to_float"); half_to_float.toBool()) {
    half_to_float = false;
    call[0] = call[0].toTensor().to(at::kFloat);
  }
}

void softmax(const HostCall& call) {
  widen_if_asked(call);
  call.run_cpu_kernel();
}

// The CPU keeps a row's sum in 16 bits, which a large vocabulary overflows.
void log_softmax(const HostCall& call) {
  widen_if_asked(call);
  widen_16_bits(call);
}

// In torch 2.13, the CPU's vector loop for 16 bits does not store the new parameters.
void fused_sgd(const HostCall& call) {
  run_widened(call, {kF16 | kBF16, at::kFloat, at::kFloat}, [&] { call.run_cpu_kernel(); });
}

void softmax_backward(const HostCall& call) {
  const Dtype input = call.named("input_dtype").toScalarType();
  if (input == leading_dtype(call)) return call.run_cpu_kernel();
  run_rounding_once(call, input, [&] { call.run_cpu_kernel(); });
}

}  // namespace

std::vector<FamilyRecipe> cpu_gap_recipes() {
  return {
      {{"addmv", "addmv_"}, {matrix_times_vector}},
      {{"_add_relu", "_add_relu_"}, {add_relu}},
      {{"_cummax_helper", "_cummin_helper"}, {running_extreme}},
      {{"unique_consecutive"}, {unique_consecutive}},
      {{"sign", "sign_"}, {sign}},
      {{"renorm", "renorm_"}, {renorm}},
      {{"_fft_r2c"}, {widen_16_bits}},
      {{"_softmax"}, {softmax}},
      {{"_log_softmax"}, {log_softmax}},
      {{"_fused_sgd_"}, {fused_sgd}},
      {{"_softmax_backward_data", "_log_softmax_backward_data"}, {softmax_backward}},
      {{"nll_loss_forward", "nll_loss_backward", "multilabel_margin_loss_forward",
        "multilabel_margin_loss_backward"},
       {with_int32_indices<widen_16_bits>}},
      {{"nll_loss2d_forward", "nll_loss2d_backward"},
       {with_listed_indices<with_int32_indices<widen_16_bits>>}},
      {{"_ctc_loss", "_ctc_loss_backward", "repeat_interleave.Tensor"},
       {with_listed_indices<widen_if_cpu_lacks_dtype>}},
      {{"take", "index_copy", "index_copy_", "index_fill_", "max_unpool2d", "max_unpool3d",
        "masked_select", "masked_scatter_"},
       {with_int32_indices<widen_if_cpu_lacks_dtype>}},
  };
}

}  // namespace npu_emu::device

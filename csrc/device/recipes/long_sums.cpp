// The card sums in float32 and rounds once. These CPU kernels would sum in 16 bits.
#include <ATen/TensorIterator.h>
#include <ATen/ops/_cdist_forward.h>
#include <ATen/ops/_pdist_forward.h>
#include <ATen/ops/complex.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "device/recipes/recipes.h"
#include "device/recipes/widening.h"

namespace npu_emu::device {
namespace {

// The statistics stay float32, because backward reads them.
void norm(const HostCall& call) {
  const Dtype dtype = leading_dtype(call);
  if (!is_16_bit(dtype)) return call.run_cpu_kernel();
  const bool has_out = call.find("out") != nullptr;
  run_widened(call, {{dtype}, at::kFloat, at::kFloat}, [&] { call.run_cpu_kernel(); });
  if (!has_out) call[0] = call[0].toTensor().to(dtype);
}

// The parameters may be float32 beside an input of 16 bits.
void norm_backward(const HostCall& call) {
  const Dtype dtype = call.named("input").toTensor().scalar_type();
  if (!is_16_bit(dtype)) return call.run_cpu_kernel();
  DtypeList of_parameters = dtypes_of(call.named("weight"));
  if (const IValue* bias = call.find("bias")) of_parameters.append(dtypes_of(*bias));
  run_widened(call, {{dtype}, at::kFloat, of_parameters.empty() ? dtype : of_parameters[0]},
              [&] { call.run_cpu_kernel(); });
  if (call[0].isTensor() && call[0].toTensor().defined()) call[0] = call[0].toTensor().to(dtype);
}

// With p = inf, the gradient goes to the element whose difference equals the distance. A rounded
// distance may equal none, so the distances are computed again in float32.
void distance_backward(const HostCall& call) {
  const Dtype dtype = leading_dtype(call);
  if (!is_all_16_bit(call)) return call.run_cpu_kernel();
  run_rounding_once(call, dtype, [&] {
    constexpr int64_t kWithoutProducts = 2;
    const double p = call.named("p").toDouble();
    if (IValue* distances = call.find("cdist")) {
      *distances = at::_cdist_forward(call[1].toTensor(), call[2].toTensor(), p, kWithoutProducts);
    } else {
      call.named("pdist") = at::_pdist_forward(call[1].toTensor(), p);
    }
    call.run_cpu_kernel();
  });
}

// A card takes complex gradients here. These operators are linear, so the real and imaginary parts
// are computed apart.
void linear_gradient(const HostCall& call) {
  if (!call[0].toTensor().is_complex()) return widen_16_bits(call);
  const auto of_part = [&](Tensor (*part)(const Tensor&)) {
    Stack stack = call.values().vec();
    Boxed(call.op, stack).replace_all_tensors([&](const Tensor& tensor) {
      return part(tensor).clone();
    });
    call.op.callBoxed(stack);
    return stack[0].toTensor();
  };
  give_result(call, at::complex(of_part(at::real), of_part(at::imag)));
}

// The saved log-sum-exp is float32 already, so widen_16_bits would not widen this call.
void attention_backward(const HostCall& call) {
  const Dtype dtype = leading_dtype(call);
  if (!is_16_bit(dtype)) return call.run_cpu_kernel();
  run_rounding_once(call, dtype, [&] { call.run_cpu_kernel(); });
}

void write_or_accumulate(const HostCall& call) {
  (accumulates(call) ? widen_16_bits : widen_if_cpu_lacks_dtype)(call);
}

// How many elements of the input a reduction takes for each element of its result.
int64_t terms_of(const HostCall& call) {
  const Tensor& input = call[0].toTensor();
  const IValue* dims = call.find("dim");
  if (dims == nullptr || dims->isNone() || dims->toList().empty()) return input.numel();
  int64_t terms = 1;
  for (const int64_t dim : dims->toDimVector()) terms *= input.size(dim);
  return terms;
}

// When threads share a sum of all elements, the CPU rounds each thread's part to 16 bits.
void sum(const HostCall& call) {
  const int64_t size = call[0].toTensor().numel();
  if (size < at::internal::GRAIN_SIZE || terms_of(call) != size) return call.run_cpu_kernel();
  widen_16_bits(call);
}

// The CPU adds one term after another. After millions of terms, a float32 sum no longer grows
// by the right amount.
void vector_norm(const HostCall& call) {
  constexpr int64_t kManyTerms = 1 << 22;
  const Dtype dtype = leading_dtype(call);
  if (!kFloats.contains(dtype) || call[0].toTensor().numel() < kManyTerms ||
      terms_of(call) < kManyTerms)
    return call.run_cpu_kernel();
  run_widened(call, {kFloats, at::kDouble, dtype}, [&] { call.run_cpu_kernel(); });
}

}  // namespace

std::vector<FamilyRecipe> long_sum_recipes() {
  return {
      {{"native_layer_norm", "native_batch_norm", "_native_batch_norm_legit",
        "_batch_norm_with_update"},
       {norm}},
      {{"native_layer_norm_backward", "native_batch_norm_backward", "native_group_norm_backward",
        "batch_norm_backward"},
       {norm_backward}},
      {{"_cdist_backward", "_pdist_backward"}, {distance_backward}},
      {{"_index_put_impl_", "scatter", "scatter_"}, {write_or_accumulate}},
      {{"embedding_dense_backward", "_embedding_bag", "_embedding_bag_forward_only",
        "_embedding_bag_backward", "_embedding_bag_dense_backward"},
       {with_listed_indices<widen_16_bits>}},
      {{"upsample_linear1d_backward", "_adaptive_avg_pool3d_backward",
        "adaptive_avg_pool3d_backward"},
       {linear_gradient}},
      {{"_scaled_dot_product_flash_attention_for_cpu_backward"}, {attention_backward}},
      {{"sum"}, {sum}},
      {{"linalg_vector_norm", "norm"}, {vector_norm}},
      {{"put_"}, {with_int32_indices<write_or_accumulate>}},
      {{"convolution_backward",
        "binary_cross_entropy_with_logits",
        "prod",
        "cumprod",
        "cumprod_",
        "grid_sampler_2d",
        "grid_sampler_2d_backward",
        "grid_sampler_3d",
        "grid_sampler_3d_backward",
        "upsample_linear1d",
        "upsample_trilinear3d",
        "upsample_trilinear3d_backward",
        "_cdist_forward",
        "_pdist_forward",
        "index_add",
        "index_add_",
        "index_reduce",
        "index_reduce_",
        "scatter_add",
        "scatter_add_",
        "scatter_reduce",
        "scatter_reduce_",
        "slow_conv_transpose2d",
        "slow_conv_transpose3d",
        "_adaptive_avg_pool2d_backward",
        "_adaptive_avg_pool3d",
        "adaptive_avg_pool3d",
        "replication_pad1d_backward",
        "replication_pad2d_backward",
        "replication_pad3d_backward",
        "avg_pool2d_backward",
        "avg_pool3d_backward",
        "adaptive_max_pool2d_backward",
        "adaptive_max_pool3d_backward",
        "max_pool2d_with_indices_backward",
        "max_pool3d_with_indices_backward",
        "unfold_backward",
        "col2im",
        "_trilinear",
        "soft_margin_loss",
        "soft_margin_loss_backward",
        "segment_reduce",
        "_segment_reduce_backward",
        "histc",
        "addbmm",
        "addbmm_",
        "conv_tbc",
        "nansum",
        "linalg_matrix_exp",
        "fractional_max_pool2d",
        "fractional_max_pool3d"},
       {widen_16_bits}},
  };
}

}  // namespace npu_emu::device

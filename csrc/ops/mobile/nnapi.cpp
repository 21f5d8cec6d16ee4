// Android NNAPI's symmetric per-channel type. No Atlas product restricts it.
#include "dispatch/declaration.h"
#include "kernels/dequantize.h"
#include "kernels/quantize.h"
#include "ops/support/channels.h"

namespace npu_emu {
namespace {

void check_weights(const Tensor& w) {
  TORCH_CHECK_VALUE(is_kernel_float(w.scalar_type()), "w is ", torch_name(w.scalar_type()),
                    ", expected float32, float16 or bfloat16");
}

void check_channel_dim(const char* name, const Tensor& tensor, int64_t channel_dim) {
  TORCH_CHECK_VALUE(0 <= channel_dim && channel_dim < tensor.dim(), "channel_dim is ", channel_dim,
                    ", expected at least 0 and less than ", tensor.dim(), ", the rank of ", name);
}

void check_operand(const char* name, const Tensor& tensor, const Tensor& scales,
                   int64_t channel_dim) {
  check_channel_dim(name, tensor, channel_dim);
  TORCH_CHECK_VALUE(has_shape(scales, {tensor.sym_size(channel_dim)}), "scale_count is ",
                    scales.sym_numel(), ", expected ", tensor.sym_size(channel_dim),
                    ", the size of ", name, " along channel_dim");
}

// Returns a float32 copy of the scales. This is an operator so that a compiled graph can check
// their values.
Tensor checked_scales(const Tensor& scales, int64_t channel_dim) {
  TORCH_CHECK_VALUE(channel_dim >= 0, "channel_dim is ", channel_dim, ", expected at least 0");
  TORCH_CHECK_VALUE(
      scales.dim() == 1 && may_hold(scales.sym_numel().sym_ne(0)) && !scales.is_complex(),
      "scales has shape ", scales.sym_sizes(),
      ", expected one or more real numbers in one dimension");
  Tensor held = allocate(scales.sym_sizes(), at::kFloat, scales.device()).copy_(scales.detach());
  TORCH_CHECK_VALUE(held.is_meta() || held.gt(0).all().item<bool>(),
                    "scales must all be greater than zero in float32");
  return held;
}

// Chooses the scales as TFLite's converter does.
Tensor scales_of_weights(const Tensor& w, int64_t channel_dim) {
  check_weights(w);
  check_channel_dim("w", w, channel_dim);
  TORCH_CHECK_VALUE(may_hold(w.sym_numel().sym_ne(0)), "w is empty, so it gives no scales");
  if (w.is_meta()) return allocate({w.sym_size(channel_dim)}, at::kFloat, at::kMeta);
  return channel_peaks(w, channel_dim).clamp_min(5e-7F).div(127);
}

Tensor nnapi_quantize(Call& call, const Tensor& w, const Tensor& scales, int64_t channel_dim) {
  check_weights(w);
  check_operand("w", w, scales, channel_dim);
  Tensor out = allocate(w.sym_sizes(), at::kChar, w.device());
  if (!call.computes(out)) return out;
  const ChannelParameters parameters(scales, std::nullopt, channel_dim);
  launch_over_channels<kernels::Quantize>(w, out, parameters.with_reciprocal_scales(),
                                          kernels::Rounding::kNnapi);
  return out;
}

Tensor nnapi_dequantize(Call& call, const Tensor& q, const Tensor& scales, int64_t channel_dim) {
  TORCH_CHECK_VALUE(q.scalar_type() == at::kChar, "q is ", torch_name(q.scalar_type()),
                    ", expected int8");
  check_operand("q", q, scales, channel_dim);
  Tensor out = allocate(q.sym_sizes(), at::kFloat, q.device());
  if (call.computes(out))
    launch_over_channels<kernels::Dequantize>(q, out, {scales, std::nullopt, channel_dim});
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m,
         declare<checked_scales>("_nnapi_checked_scales(Tensor scales, int channel_dim) -> Tensor")
             .gradient(Gradient::kDetached));

  define(m,
         declare<scales_of_weights>("_nnapi_scales_of_weights(Tensor w, int channel_dim) -> Tensor")
             .gradient(Gradient::kDetached));

  define(m, declare<nnapi_quantize>(
                "_nnapi_quantize(Tensor w, Tensor scales, int channel_dim) -> Tensor")
                .gradient(Gradient::kNone));

  define(m, declare<nnapi_dequantize>(
                "_nnapi_dequantize(Tensor q, Tensor scales, int channel_dim) -> Tensor")
                .gradient(Gradient::kDetached));
}

}  // namespace npu_emu

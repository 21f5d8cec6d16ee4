// torch_npu's quantizers whose scales are given.
#include <algorithm>

#include "dispatch/declaration.h"
#include "kernels/dequantize.h"
#include "kernels/quantize.h"
#include "ops/npu/int4.h"
#include "ops/npu/packed_scale.h"
#include "ops/support/channels.h"

namespace npu_emu {
namespace {

// Returns -1 or -2.
int64_t checked_axis(Call& call, const Tensor& input, int64_t axis) {
  if (axis >= -1) return -1;
  call.require(axis == -2 && input.dim() >= 2, "axis is ", axis,
               ", expected one of the last two axes of input, which has rank ", input.dim());
  call.require_on(k310P, false, "axis is -2, expected -1");
  return axis;
}

void check_scales(Call& call, const Tensor& input, const Tensor& scales, int64_t axis) {
  const c10::SymInt channels = input.sym_size(axis);
  if (scales.dim() != input.dim()) return check_one_or_each(call, "scales", scales, channels);
  c10::SymDimVector shape(input.dim(), 1);
  if (!is_one(scales.sym_numel())) shape[input.dim() + axis] = channels;
  check_shape(call, "scales", scales, shape);
}

Tensor multiply_and_round(Call& call, const Tensor& input, const Tensor& scales,
                          const OptionalTensor& zero_points, Dtype dtype, int64_t given_axis) {
  check_rank(call, "input", input, 1);
  const int64_t axis = checked_axis(call, input, given_axis);
  check_scales(call, input, scales, axis);
  if (zero_points) check_shape(call, "zero_points", *zero_points, scales.sym_sizes());

  const Dtype codes = dtype == at::kInt ? kInt4 : dtype;
  Tensor out = allocate_codes(call, "input", input, codes);
  if (!call.computes(out)) return out;
  const ChannelParameters parameters(scales, zero_points, axis, -0.0F);
  const Tensor x = row_major(input);
  launch(kernels::Quantize{source(x), target(out, codes), parameters.over(x.sizes()),
                           kernels::Rounding::kAscendMultiply},
         x.numel());
  return out;
}

const Operator kMultiplyAndRound("_npu_quantize");

// div_mode chooses between two operators of the device. Both get plain dtypes, since torch.export
// cannot save quantized dtypes.
Tensor npu_quantize(const Tensor& input, const Tensor& scales, const OptionalTensor& zero_points,
                    Dtype dtype, int64_t axis, bool div_mode) {
  static const Operator quantize("quantize");
  static const Operator to_numbered("_quantize_to_numbered");
  if (div_mode && is_narrow_float(dtype) && !kFloat8.contains(dtype))
    return to_numbered.call(input, scales, zero_points, number_of(dtype), axis);
  if (div_mode)
    return quantize.call(input, scales, zero_points, meaning_of(dtype, kQuantizedNames), axis);
  return kMultiplyAndRound.call(input, scales, zero_points,
                                number_of(meaning_of(dtype, {kQInt8, {kInt4, at::kInt}})), axis);
}

Tensor npu_anti_quant(Call& call, const Tensor& x, const Tensor& scale,
                      const OptionalTensor& offset, Dtype dst_dtype,
                      std::optional<Dtype> src_dtype) {
  const Dtype told = meaning_of(src_dtype.value_or(x.scalar_type()), kQuantizedNames);
  const Dtype held = x.scalar_type() == at::kByte ? kHiFloat8 : code_type(x);
  TORCH_CHECK(told == held || told == x.scalar_type(), "npu_anti_quant: src_dtype is torch.",
              torch_name(told), ", but x holds torch.", torch_name(held));
  check_rank(call, "x", x, 0);
  const c10::SymDimVector shape = unpacked_shape(call, x, held);
  call.emulate_only_if(k950, scale.dim() <= 1,
                       "a scale along another axis than the last is not emulated");
  check_one_or_each(call, "scale", scale, shape.empty() ? 1 : shape.back());
  if (offset) check_shape(call, "offset", *offset, scale.sym_sizes());

  Tensor out = allocate(shape, dst_dtype, x.device());
  if (!call.computes(out)) return out;
  const auto parameters = ChannelParameters(scale, offset, -1, -0.0F).with_negated_zero_points();
  const Tensor codes = row_major(x);
  launch(
      kernels::Dequantize{
          {codes.const_data_ptr(), held}, target(out), parameters.over(out.sizes())},
      out.numel());
  return out;
}

void check_vector(Call& call, const char* name, const Tensor& tensor) {
  call.require(tensor.dim() == 1 || (tensor.dim() == 2 && is_one(tensor.sym_size(0))), name,
               " has shape ", tensor.sym_sizes(), ", expected [1], [N] or [1, N]");
  check_not_empty(call, name, tensor);
}

Tensor npu_trans_quant_param(Call& call, const Tensor& scale, const OptionalTensor& offset,
                             std::optional<int64_t> mode) {
  const int64_t round_mode = mode.value_or(0);
  call.require(round_mode == 0 || round_mode == 1, "round_mode is ", round_mode,
               ", expected 0 or 1");
  check_vector(call, "scale", scale);
  c10::SymIntArrayRef shape = scale.sym_sizes();
  if (offset) {
    check_vector(call, "offset", *offset);
    if (!is_one(offset->sym_numel())) {
      if (is_one(scale.sym_numel())) shape = offset->sym_sizes();
      call.require(may_equal(offset->sym_numel(), shape.back()), "offset has shape ",
                   offset->sym_sizes(), ", expected 1 or ", shape.back(), " values");
    }
  }

  Tensor out = allocate(shape, at::kLong, scale.device());
  if (!call.computes(out)) return out;
  const std::vector<float> scales = spread_floats(scale, out.numel(), 1);
  const std::vector<float> offsets = spread_floats(offset, out.numel(), 0);
  auto* packed = out.mutable_data_ptr<int64_t>();
  for (size_t i = 0; i < scales.size(); ++i)
    packed[i] = PackedScale(scales[i], offsets[i], round_mode == 1).bits();
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m,
         declare<multiply_and_round>(
             "_npu_quantize(Tensor input, Tensor scales, Tensor? zero_points, ScalarType dtype, "
             "int axis) -> Tensor")
             .device_call("aclnnAscendQuantV3")
             .accepts(kA2, {{"input", kFloats},
                            {"scales", same_as("input")},
                            {"zero_points", same_as("scales") | kNone},
                            {"dtype", kI8 | kI32 | kI4}})
             .accepts(k310P, {{"input", kF32 | kF16},
                              {"scales", same_as("input")},
                              {"zero_points", same_as("scales") | kNone},
                              {"dtype", kI8}})
             .accepts(kA2, {{"input", kF32},
                            {"scales", kF16 | kBF16},
                            {"zero_points", same_as("scales") | kNone},
                            {"dtype", kI8 | kI32 | kI4}})
             .accepts(
                 k310P,
                 {{"input", kF32}, {"scales", kF16}, {"zero_points", kF16 | kNone}, {"dtype", kI8}})
             .accepts(k950, {{"input", kFloats},
                             {"scales", same_as("input")},
                             {"zero_points", same_as("scales") | kNone},
                             {"dtype", kFloat8 | kHif8}})
             .accepts(k950, {{"input", kF32},
                             {"scales", kF16 | kBF16},
                             {"zero_points", same_as("scales") | kNone},
                             {"dtype", kFloat8 | kHif8}})
             .takes_narrow_floats()
             .lists_every_dtype()
             .advises_if_lacking("Scale, round and clamp x with torch's operators, and cast that")
             .reported_as("npu_quantize")
             .gradient(Gradient::kNone));

  define(
      m,
      declare<npu_quantize>(
          "npu_quantize(Tensor input, Tensor scales, Tensor? zero_points, ScalarType dtype, "
          "int axis=1, bool div_mode=True) -> Tensor")
          .also_takes_self()
          .takes_narrow_floats()
          .composite()
          .in_torch_npu(
              "Quantize. ``div_mode=True`` is :func:`npu_emu.quantize`.\n\n"
              "``div_mode=False`` gives ``saturate(round(input * scales + zero_points))``. There, "
              "every axis from -1 up means the last one, and int32 or quint4x2 mean packed int4."));

  define(
      m,
      declare<npu_anti_quant>("npu_anti_quant(Tensor x, Tensor scale, *, Tensor? offset=None, "
                              "ScalarType? dst_dtype=None, ScalarType? src_dtype=None) -> Tensor")
          .device_call("aclnnAscendAntiQuant")
          .accepts(kA2, {{"x", kI8 | kI32},
                         {"scale", kF32 | kBF16},
                         {"offset", same_as("scale") | kNone},
                         {"dst_dtype", kF16 | kBF16}})
          .accepts(k310P,
                   {{"x", kI8}, {"scale", kF32}, {"offset", kF32 | kNone}, {"dst_dtype", kF16}})
          .accepts(k950, {{"x", kFloat8 | kU8},
                          {"scale", kF32},
                          {"offset", kF32 | kNone},
                          {"dst_dtype", kF16 | kBF16}})
          .takes_narrow_floats()
          .lists_every_dtype()
          .advises_if_lacking("Compute (x.half() + offset) * scale")
          .reads("dst_dtype", Alias{kOmitted, at::kHalf})
          .gradient(Gradient::kWarns)
          .in_torch_npu(
              "Return ``(x + offset) * scale``, by default in float16. An int32 ``x`` is packed "
              "int4, and a uint8 one is hifloat8."));

  define(
      m,
      declare<npu_trans_quant_param>(
          "npu_trans_quant_param(Tensor scale, Tensor? offset=None, int? round_mode=0) -> Tensor")
          .device_call("aclnnTransQuantParamV2")
          .accepts(kA2 | k310P, {{"scale", kF32}, {"offset", kNone | kF32}})
          .advises_if_lacking("Keep the scale as it is, and multiply a float16 matmul by it")
          .gradient(Gradient::kNone)
          .in_torch_npu(
              "Pack float32 scales and offsets into the int64 form that :func:`npu_quant_matmul` "
              "takes.\n\n"
              "A scale keeps 10 mantissa bits. ``round_mode`` 0 truncates it, and 1 rounds it to "
              "nearest."));
}

}  // namespace npu_emu

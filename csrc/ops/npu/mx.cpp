#include "ops/npu/mx.h"

#include <c10/util/accumulate.h>

#include "ops/npu/fused.h"
#include "ops/support/launch.h"

namespace npu_emu {

c10::SymDimVector MxQuantizer::shape_of_scales(c10::SymIntArrayRef values) const {
  c10::SymDimVector shape(values);
  c10::SymInt& length = shape[c10::maybe_wrap_dim(axis, std::ssize(shape))];
  length = count_of_blocks(length, 2 * group_size);
  shape.push_back(2);
  return shape;
}

void MxQuantizer::operator()(const Tensor& values, const Tensor& codes,
                             const Tensor& scales) const {
  if (values.numel() == 0) return;
  const Tensor x = row_major(values);
  const int64_t length = x.size(axis);
  const int64_t inner =
      c10::multiply_integers(x.sizes().slice(c10::maybe_wrap_dim(axis, x.dim()) + 1));
  launch(
      kernels::MxQuantize{source(x), length, inner, group_size, clips, rounding,
                          target(codes, dtype), static_cast<uint8_t*>(scales.mutable_data_ptr())},
      x.numel() / (length * inner) * kernels::divide_rounding_up(length, group_size),
      by_rows_of(group_size * inner));
}

Tensor mx_scale_of_each(const Tensor& scales, int64_t length) {
  return decoded(scales, Dtype::Float8_e8m0fnu)
      .flatten(-2)
      .repeat_interleave(kMxGroup, -1)
      .narrow(-1, 0, length);
}

namespace {

kernels::MxQuantize::Rounding checked_rounding(Call& call, std::string_view mode, bool is_float4) {
  using enum kernels::MxQuantize::Rounding;
  call.require(mode == "rint" || (is_float4 && (mode == "round" || mode == "floor")),
               "round_mode is '", mode, "', expected 'rint', or for float4 'round' or 'floor'");
  if (mode == "rint") return kTiesToEven;
  return mode == "round" ? kTiesAway : kDown;
}

TensorPair npu_dynamic_mx_quant(Call& call, const Tensor& input, int64_t axis,
                                std::string_view round_mode, Dtype dtype, int64_t block_size,
                                std::optional<int64_t> scale_alg) {
  const int64_t algorithm = scale_alg.value_or(0);
  const bool is_float4 = kFloat4.contains(dtype);
  check_rank(call, "input", input, 1, 7);
  call.require(-input.dim() <= axis && axis < input.dim(), "axis is ", axis, ", expected ",
               -input.dim(), " to ", input.dim() - 1);
  call.require(
      algorithm == 0 || (algorithm == 1 && !is_float4) || (algorithm == 2 && kE2M1.contains(dtype)),
      "scale_alg is ", algorithm, ", expected 0, or 1 for float8, or 2 for float4_e2m1fn_x2");
  call.require(0 < block_size && block_size <= 1024 && block_size % kMxGroup == 0, "block_size is ",
               block_size, ", expected a multiple of 32 up to 1024");
  call.require(block_size == kMxGroup || input.scalar_type() != at::kFloat, "block_size is ",
               block_size, ", expected 32 for float32 input");
  const MxQuantizer quantize{dtype, axis, block_size, algorithm == 0,
                             checked_rounding(call, round_mode, is_float4)};
  call.emulate_only_if(kEveryProduct, algorithm != 2, "scale_alg 2 is not emulated");

  Tensor codes = allocate_codes(call, "input", input, dtype);
  Tensor scales =
      allocate_zeros(quantize.shape_of_scales(input.sym_sizes()), at::kByte, input.device());
  if (call.computes(codes)) quantize(input, codes, scales);
  return {codes, scales};
}

Tensor npu_anti_mx_quant(Call& call, const Tensor& x, const Tensor& scales,
                         std::optional<int64_t> axis, Dtype dst_type, Dtype src_type) {
  check_rank(call, "x", x, 1, 7);
  call.require(axis.value_or(-1) == -1 || axis == x.dim() - 1, "axis is ", axis.value_or(-1),
               ", expected the last one");
  const c10::SymDimVector shape = unpacked_shape(call, x, src_type);
  check_shape(call, "mxscale", scales, MxQuantizer{src_type}.shape_of_scales(shape));
  Tensor out = allocate(shape, dst_type, x.device());
  if (call.computes(out))
    out.copy_(decoded(x, src_type).mul_(mx_scale_of_each(scales, out.size(-1))));
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  constexpr std::string_view kUseInt8 =
      "MX needs atlas_a5. On this card use int8, with npu_dynamic_quant and npu_anti_quant";
  define(m,
         declare<npu_dynamic_mx_quant>(
             "npu_dynamic_mx_quant(Tensor input, *, int axis=-1, str round_mode='rint', "
             "ScalarType dst_type=296, int block_size=32, int? scale_alg=0, "
             "float dst_type_max=0.0, float max_low_bound=0.0) -> (Tensor, Tensor)")
             .device_call("aclnnDynamicMxQuantV3")
             .accepts(k950, {{"input", kFloats}, {"dst_type", kFloat8 | kFloat4}})
             .takes_narrow_floats()
             .lists_every_dtype()
             .advises_if_lacking(kUseInt8)
             .does_not_emulate({"dst_type_max", "max_low_bound"})
             .gradient(Gradient::kDetached)
             .in_torch_npu(
                 "Quantize each block along ``axis`` by a power of two, and return the codes and "
                 "the e8m0 scales as uint8.\n\n"
                 "The default is float4 e2m1, packed in pairs along the last axis."));

  define(
      m,
      declare<npu_anti_mx_quant>(
          "npu_anti_mx_quant(Tensor x, Tensor mxscale, *, int? axis=-1, ScalarType? dst_type=15, "
          "ScalarType? src_type=292) -> Tensor")
          .device_call("aclnnAntiMxQuant")
          .accepts(k950, {{"x", kFloat8},
                          {"src_type", same_as("x")},
                          {"mxscale", kU8 | kE8M0},
                          {"dst_type", kFloats}})
          .accepts(
              k950,
              {{"x", kU8}, {"src_type", kFloat4}, {"mxscale", kU8 | kE8M0}, {"dst_type", kFloats}})
          .accepts(
              k950,
              {{"x", kE2M1}, {"src_type", kE2M1}, {"mxscale", kU8 | kE8M0}, {"dst_type", kFloats}})
          .takes_narrow_floats()
          .lists_every_dtype()
          .advises_if_lacking(kUseInt8)
          .reads("dst_type", Alias{kOmitted, at::kBFloat16})
          .reads("src_type", Alias{kOmitted, Dtype::Float8_e4m3fn})
          .gradient(Gradient::kWarns)
          .in_torch_npu("Undo :func:`npu_dynamic_mx_quant`, for blocks of 32 on the last axis."));
}

}  // namespace npu_emu

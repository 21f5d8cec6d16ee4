// npu_quant_matmul: aclnnQuantMatmulV5.
#include <algorithm>

#include "dispatch/declaration.h"
#include "kernels/int8_matmul.h"
#include "ops/npu/int8_matmul.h"
#include "ops/npu/matmuls.h"
#include "ops/npu/matrices.h"
#include "ops/npu/narrow_matmul.h"
#include "ops/npu/packed_scale.h"
#include "ops/npu/weight.h"
#include "ops/support/fractal_nz.h"
#include "ops/support/memory.h"

namespace npu_emu {
namespace {

// On 950, M or N may be 0.
void check_operand(Call& call, const char* name, const Tensor& x, int64_t axis_of_depth) {
  check_rank(call, name, x, 2, 6);
  const bool has_depth = may_hold(x.sym_size(axis_of_depth).sym_ne(0));
  check_not_empty(call, name, x, has_depth ? kBefore950 : kEveryProduct);
  check_stored_extent(call, name, x);
}

// Owns the vectors of kernels::Rescaling. An absent scale is 1, and an absent bias is 0.
class Scaling {
 public:
  Scaling(const Tensor& scale, const OptionalTensor& offset, const OptionalTensor& pertoken_scale,
          const OptionalTensor& bias, const Tensor& out)
      : out_(out),
        scales_(spread_floats(scale, out.size(-1), 1)),
        int_biases_(bias ? bias->numel() : out.size(-1)),
        row_scales_(spread_floats(pertoken_scale, out.size(-2), 1)) {
    const bool is_integer = bias && bias->scalar_type() == at::kInt;
    const auto count = static_cast<int64_t>(int_biases_.size());
    if (is_integer) {
      std::copy_n(row_major(*bias).const_data_ptr<int32_t>(), count, int_biases_.begin());
    }
    addends_ = spread_floats(is_integer ? std::nullopt : bias, count, -0.0F);
    if (out.scalar_type() == at::kChar || scale.scalar_type() == at::kLong ||
        (out.scalar_type() == at::kHalf && !pertoken_scale)) {
      pass_through_packing(row_major(scale), spread_floats(offset, out.size(-1), 0));
    }
  }

  kernels::Rescaling for_kernels() const {
    const int64_t rows = out_.size(-2);
    return {target(out_),       out_.size(-1),
            scales_.data(),     int_biases_.data(),
            addends_.data(),    addends_.size() > scales_.size() ? rows : INT64_MAX,
            row_scales_.data(), rows};
  }

 private:
  // For these outputs the card packs the scales, so they lose mantissa bits. See packed_scale.h.
  void pass_through_packing(const Tensor& scale, const std::vector<float>& offsets) {
    const int64_t* words =
        scale.scalar_type() == at::kLong ? scale.const_data_ptr<int64_t>() : nullptr;
    const size_t step = scale.numel() == 1 ? 0 : 1;
    const bool has_offsets = out_.scalar_type() == at::kChar;
    for (size_t i = 0; i < scales_.size(); ++i) {
      const PackedScale packed = words != nullptr ? PackedScale(words[i * step])
                                                  : PackedScale(scales_[i], offsets[i], false);
      scales_[i] = packed.scale();
      for (size_t j = i; has_offsets && j < addends_.size(); j += scales_.size()) {
        addends_[j] = packed.offset();
      }
    }
  }

  Tensor out_;
  std::vector<float> scales_;
  std::vector<int32_t> int_biases_;
  std::vector<float> addends_;
  std::vector<float> row_scales_;
};

void check_bias(Call& call, const Tensor& bias, c10::SymIntArrayRef result) {
  if (bias.dim() != 3 || result.size() != 3)
    return check_shape(call, "bias", bias, {result.back()});
  check_shape(call, "bias", bias, {result.front(), 1, result.back()});
}

void check_formats(Call& call, const Tensor& x1, const Tensor& x2, bool is_per_token) {
  if (is_fractal_nz(x1)) {
    require_of_fractal_nz(call, k310P, is_per_token,
                          "x1 is in FRACTAL_NZ without a pertoken_scale, expected format ND");
  }
  if (!is_fractal_nz(x2)) return;
  const bool is_narrow = code_type(x2) != kInt4 && is_too_narrow_for_fractal_nz(x2);
  call.require_on(products_with(Capability::kFractalNzOnRequest), !is_narrow,
                  kTooNarrowForFractalNz);
  require_of_fractal_nz(call, kA2 | k310P, !is_narrow, kTooNarrowForFractalNz);
  require_of_fractal_nz(
      call, k310P, is_transposed(x2),
      "E69999: transpose_x2 is false for a weight in FRACTAL_NZ, expected true. Cast the [N, K] "
      "weight first, and then transpose it: npu_format_cast(weight, 29).t()");
}

Tensor integer_quant_matmul(Call& call, const Tensor& x1, const Tensor& x2, const Tensor& scale,
                            const OptionalTensor& offset, const OptionalTensor& pertoken_scale,
                            const OptionalTensor& bias, Dtype output_dtype) {
  const bool is_int4 = code_type(x1) == kInt4;
  call.emulate_only_if(kEveryProduct,
                       !is_int4 || (x1.dim() == 2 && x2.dim() == 2 && scale.dim() != 2),
                       "int4 with batches or with a 2-D scale is not emulated");
  call.emulate_only_if(k950, scale.dim() != 2, "int8 with scales per block is not emulated");
  const c10::SymInt depth = is_int4 ? unpacked_size(call, x1.sym_size(-1)) : x1.sym_size(-1);
  const Weight weight(call, "x2", x2, depth);
  const c10::SymDimVector shape = product_shape(call, x1, x2, weight.columns());
  check_formats(call, x1, x2, pertoken_scale.has_value());
  check_one_or_each(call, "scale", scale, shape.back());
  if (offset) check_one_or_each(call, "offset", *offset, shape.back());
  if (bias) check_bias(call, *bias, shape);
  if (pertoken_scale) check_shape(call, "pertoken_scale", *pertoken_scale, {x1.sym_size(-2)});
  check_int8_depth(call, depth);
  Tensor out = allocate(shape, output_dtype, x1.device());
  if (!call.computes(out)) return out;
  multiply_and_scale(is_int4 ? unpack_int4(x1) : x1, weight.unpacked(), scale, offset,
                     pertoken_scale, bias, out);
  return out;
}

Tensor npu_quant_matmul(Call& call, const NamedArguments& given) {
  const auto operand = [&](const char* name, const char* told_by, const char* scale) {
    const Tensor& codes = given.tensor(name);
    return ScaledMatrix{name, codes,
                        carried_dtype(codes.scalar_type(), given.optional<Dtype>(told_by)), scale,
                        given.optional(scale)};
  };
  const ScaledMatrix x1 = operand("x1", "x1_dtype", "pertoken_scale");
  const ScaledMatrix x2 = operand("x2", "x2_dtype", "scale");
  const auto group_sizes =
      given.optional<std::vector<int64_t>>("group_sizes").value_or(std::vector<int64_t>());
  const Dtype dtype = given["output_dtype"].toScalarType();
  check_operand(call, "x1", x1.codes, -1);
  check_operand(call, "x2", x2.codes, -2);
  if (is_narrow_float(x1.dtype)) {
    check_formats(call, x1.codes, x2.codes, x1.scale.has_value());
    return narrow_quant_matmul(call, x1, x2, given.optional("bias"), group_sizes, dtype);
  }
  call.emulate_only_if(kEveryProduct, given["group_sizes"].isNone(),
                       "group_sizes is not emulated; leave it at its default, None");
  return integer_quant_matmul(call, x1.codes, x2.codes, given.tensor("scale"),
                              given.optional("offset"), x1.scale, given.optional("bias"), dtype);
}

}  // namespace

void multiply_and_scale(const Tensor& x1, const Tensor& x2, const Tensor& scale,
                        const OptionalTensor& offset, const OptionalTensor& pertoken_scale,
                        const OptionalTensor& bias, const Tensor& out) {
  multiply_int8(x1, x2, out.sizes().slice(0, out.dim() - 2),
                Scaling(scale, offset, pertoken_scale, bias, out).for_kernels());
}

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m,
         declare<npu_quant_matmul>(
             "npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, *, Tensor? offset=None, "
             "Tensor? pertoken_scale=None, Tensor? bias=None, ScalarType? output_dtype=None, "
             "ScalarType? x1_dtype=None, ScalarType? x2_dtype=None, "
             "ScalarType? pertoken_scale_dtype=None, ScalarType? scale_dtype=None, "
             "int[]? group_sizes=None, Tensor? y_scale=None) -> Tensor")
             .device_call("aclnnQuantMatmulV5")
             .device_call_if("x2", holds_fractal_nz, "aclnnQuantMatmulWeightNz")
             .accepts(kA2 | k310P, {{"x1", kI8},
                                    {"x2", kI8},
                                    {"output_dtype", kF16},
                                    {"scale", kF32},
                                    {"pertoken_scale", kF32},
                                    {"bias", kNone | kI32}})
             .accepts(kA2 | k310P, {{"x1", kI8},
                                    {"x2", kI8},
                                    {"output_dtype", kF16},
                                    {"scale", kI64 | kF32},
                                    {"bias", kNone | kI32}})
             .accepts(kA2 | k310P, {{"x1", kI8},
                                    {"x2", kI8},
                                    {"output_dtype", kI8},
                                    {"scale", kI64 | kF32},
                                    {"bias", kNone | kI32},
                                    {"offset", kNone | kF32}})
             .accepts(kA2, {{"x1", kI32},
                            {"x2", kI32},
                            {"output_dtype", kF16},
                            {"scale", kI64 | kF32},
                            {"bias", kNone | kI32}})
             .accepts(kA2, {{"x1", kI8 | kI32},
                            {"x2", same_as("x1")},
                            {"output_dtype", kF16},
                            {"scale", kF32},
                            {"pertoken_scale", kF32},
                            {"bias", kNone | kI32 | kF16 | kF32}})
             .accepts(kA2, {{"x1", kI8 | kI32},
                            {"x2", same_as("x1")},
                            {"output_dtype", kBF16},
                            {"scale", kF32 | kBF16},
                            {"pertoken_scale", kNone | kF32},
                            {"bias", kNone | kI32 | kBF16 | kF32}})
             .accepts(kA2, {{"x1", kI8},
                            {"x2", kI8},
                            {"output_dtype", kI32},
                            {"scale", kF32 | kBF16},
                            {"bias", kNone | kI32}})
             .accepts(k950, {{"x1", kI8},
                             {"x2", kI8},
                             {"output_dtype", kBF16},
                             {"scale", kI64},
                             {"bias", kNone | kI32}})
             .accepts(k950, {{"x1", kFloat8},
                             {"x2", kFloat8},
                             {"output_dtype", kFloats},
                             {"scale", kF32 | kI64},
                             {"bias", kNone | kF32}})
             .accepts(k950, {{"x1", kHif8},
                             {"x2", kHif8},
                             {"output_dtype", kFloats},
                             {"scale", kF32 | kI64},
                             {"bias", kNone | kF32}})
             .accepts(k950, {{"x1", kFloat8},
                             {"x2", kFloat8},
                             {"output_dtype", kFloats},
                             {"scale", kF32},
                             {"pertoken_scale", kF32},
                             {"bias", kNone | kF32}})
             .accepts(k950, {{"x1", kHif8},
                             {"x2", kHif8},
                             {"output_dtype", kFloats},
                             {"scale", kF32},
                             {"pertoken_scale", kF32},
                             {"bias", kNone | kF32}})
             .accepts(k950, {{"x1", kFloat8},
                             {"x2", kFloat8},
                             {"output_dtype", kFloats},
                             {"scale", kE8M0},
                             {"pertoken_scale", kE8M0},
                             {"bias", kNone | kF32}})
             .accepts(k950, {{"x1", kE2M1},
                             {"x2", kE2M1},
                             {"output_dtype", kFloats},
                             {"scale", kE8M0},
                             {"pertoken_scale", kE8M0},
                             {"bias", kNone | kF32}})
             .carries("x1", "x1_dtype")
             .carries("x2", "x2_dtype")
             .carries("scale", "scale_dtype")
             .carries("pertoken_scale", "pertoken_scale_dtype")
             .lists_every_dtype()
             .does_not_emulate(k950, {{"x1", kFloat4}, {"x2", kE1M2 | kFloat8}})
             .does_not_emulate(k950, {{"x1", kE1M2 | kFloat8}, {"x2", kFloat4}})
             .advises_if_lacking("Scale the operands into float16, and use torch.matmul")
             .does_not_emulate(kA2, {{"x1", kI8}, {"x2", kI32}})
             .does_not_emulate(kA2, {{"x1", kI32}, {"x2", kI8}})
             .advises(kBefore950, "scale", "Pass scale.float(), which every output dtype takes")
             .advises(k950, "scale",
                      "Pass scale.float(), or in MX scale_dtype=torch_npu.float8_e8m0fnu")
             .advises(kBefore950, "pertoken_scale",
                      "It needs a floating-point output_dtype; the default is int8")
             .advises(k310P, "bias", "Leave a floating-point bias out, and add it to the result")
             .advises(kEveryProduct, "offset", "It goes only with int8 output")
             .reads("output_dtype", Alias{kOmitted, at::kChar})
             .does_not_emulate({"y_scale"})
             .gradient(Gradient::kWarns)
             .in_torch_npu(
                 "Multiply int8 ``[..., M, K]`` by int8 ``[..., K, N]`` exactly, and scale the "
                 "result.\n\n"
                 "The result is int8 unless ``output_dtype`` says otherwise. On A2 both operands "
                 "may be packed int4. 950 also multiplies float8, hifloat8 and MX."));
}

}  // namespace npu_emu

// The experts' first matmul, their SwiGLU and its quantization, as one operator.
#include "judge/warnings.h"
#include "ops/npu/dynamic_quantization.h"
#include "ops/npu/matmuls.h"
#include "ops/npu/moe/swiglu_form.h"
#include "ops/npu/mx.h"
#include "ops/npu/narrow_matmul.h"
#include "ops/support/formats.h"

namespace npu_emu::moe {
namespace {

TensorTriple grouped_swiglu_quant(Call& call, const Tensor& x, const Tensor& weight,
                                  const Tensor& totals, const Tensor& weight_scale,
                                  const Tensor& x_scale) {
  call.emulate_only_if(kEveryProduct, weight.dim() != 5, "a weight of rank 5 is not emulated");
  check_rank(call, "x", x, 2, 2);
  check_rank(call, "weight", weight, 3, 3);
  const c10::SymInt width = weight.sym_size(2);
  check_shape(call, "weight", weight, {weight.sym_size(0), x.sym_size(1), width});
  call.require(may_divide(2, width) && may_hold(width.sym_le(10240)), "weight has N = ", width,
               ", expected an even size of at most 10240");
  call.require(may_hold(x.sym_size(1).sym_le(65535)), "x has K = ", x.sym_size(1),
               ", expected at most 65535");
  check_shape(call, "weight_scale", weight_scale, {weight.sym_size(0), width});
  check_shape(call, "x_scale", x_scale, {x.sym_size(0)});
  const std::vector<Group> groups = checked_groups(call, "group_list", totals, Listing::kTotals,
                                                   weight.sym_size(0), x.sym_size(0));
  const Tensor codes = allocate_zeros({x.sym_size(0), width / 2}, at::kChar, x.device());
  const Tensor scales = allocate_zeros({x.sym_size(0)}, at::kFloat, x.device());
  const Tensor undefined = allocate_zeros({}, at::kFloat, x.device());
  if (!call.computes(codes) || x.size(1) == 0) return {codes, scales, undefined};

  warn_of_spare_rows(groups, codes);
  if (is_on_device(weight) && !is_fractal_nz(weight)) {
    warn_once(
        "npu_grouped_matmul_swiglu_quant reads any weight as FRACTAL_NZ, so on the device this one "
        "gives wrong numbers. Pass npu_format_cast(weight, 29).");
  }
  for (const Group& group : groups) {
    if (group.size == 0) continue;
    const Tensor sums = allocate({group.size, width}, at::kInt, at::kCPU);
    multiply_and_scale(group.of(x), weight[group.expert], weight_scale[group.expert], {}, {}, {},
                       sums);
    const Tensor v =
        f32(sums).mul_(weight_scale[group.expert]).mul_(group.of(x_scale).unsqueeze(1));
    quantize_rows(SwigluForm()(v), group.of(codes), group.of(scales));
  }
  return {codes, scales, undefined};
}

TensorPair grouped_swiglu_quant_v2(Call& call, const NamedArguments& given) {
  constexpr int64_t kPerToken = 0;
  constexpr int64_t kInMx = 2;
  const std::vector<Tensor> weights = given["weight"].toTensorVector();
  const std::vector<Tensor> weight_scales = given["weight_scale"].toTensorVector();
  call.emulate_only_if(kEveryProduct, weights.size() == 1 && weight_scales.size() == 1,
                       "a list of several weights is not emulated");
  const auto held = [&](const Tensor& codes, std::string_view told_by) {
    return carried_dtype(codes.scalar_type(), given.optional<Dtype>(told_by));
  };
  const ScaledMatrix x{"x", given.tensor("x"), held(given.tensor("x"), "x_dtype"), "x_scale",
                       given.tensor("x_scale")};
  const ScaledMatrix weight{"weight", weights[0], held(weights[0], "weight_dtype"), "weight_scale",
                            weight_scales[0]};
  const bool is_mx = sharing_of(x, weight) == Sharing::kMx;
  const int64_t mode = is_mx ? kInMx : kPerToken;
  for (const std::string_view name : {"dequant_mode", "quant_mode"}) {
    const int64_t told = given.optional<int64_t>(name).value_or(0);
    call.require(told == mode, name, " is ", told, ", expected 2 with e8m0 scales, and else 0");
  }
  const int64_t list_type = given.optional<int64_t>("group_list_type").value_or(0);
  call.require(list_type == 0 || list_type == 1, "group_list_type is ", list_type,
               ", expected 0 or 1");
  if (!is_mx) check_rank(call, "x_scale", given.tensor("x_scale"), 1, 1);
  check_expert_operands(call, x, weight);
  call.require(may_divide(2, weight.columns()), "weight has N = ", weight.columns(),
               ", expected an even size");
  const std::vector<Group> groups =
      checked_groups(call, "group_list", given.tensor("group_list"),
                     static_cast<Listing>(list_type), weight.codes.sym_size(0), x.rows());

  const Dtype dtype = given["quant_dtype"].toScalarType();
  const MxQuantizer to_mx{dtype};
  const at::Device device = x.codes.device();
  const Tensor gated =
      allocate_zeros({x.rows(), weight.columns() / 2}, is_mx ? at::kBFloat16 : at::kFloat, device);
  const Tensor codes = allocate_codes(call, "the result", gated, dtype);
  const Tensor scales =
      is_mx ? allocate_zeros(to_mx.shape_of_scales(gated.sym_sizes()), at::kByte, device)
            : allocate_zeros({x.rows()}, at::kFloat, device);
  if (call.computes(codes)) {
    warn_of_spare_rows(groups, codes);
    for (const Group& group : groups) {
      if (group.size == 0) continue;
      group.of(gated).copy_(SwigluForm()(
          f32(scaled_product(x.rows_of(group), weight.of_expert(group.expert), std::nullopt))));
    }
    is_mx ? to_mx(gated, codes, scales)
          : quantize_rows(gated, codes, scales, dtype, kernels::DynamicQuantize::Method::kDivide);
  }
  if (!is_mx) return {codes, scales};
  return {codes.view(dtype), scales.view(Dtype::Float8_e8m0fnu)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<grouped_swiglu_quant>(
          "npu_grouped_matmul_swiglu_quant(Tensor x, Tensor weight, Tensor group_list, "
          "Tensor weight_scale, Tensor x_scale, *, Tensor? bias=None, "
          "Tensor? offset=None) -> (Tensor, Tensor, Tensor)")
          .device_call("aclnnGroupedMatmulSwigluQuantWeightNZ")
          .accepts(kA2AndA3, {{"x", kI8},
                              {"weight", kI8},
                              {"group_list", kI64},
                              {"weight_scale", kFloats},
                              {"x_scale", kF32}})
          .advises_if_lacking(
              "For each expert, multiply, compute silu(a) * b, and call npu_dynamic_quant")
          .does_not_emulate(kA2, {{"weight", kI32}})
          .does_not_emulate({"bias", "offset"})
          .in_torch_npu(
              "Multiply each group by its int8 weight, apply SwiGLU with the first half activated, "
              "and quantize each row."));

  define(m,
         declare<grouped_swiglu_quant_v2>(
             "npu_grouped_matmul_swiglu_quant_v2(Tensor x, Tensor[] weight, Tensor[] weight_scale, "
             "Tensor x_scale, Tensor group_list, *, Tensor? smooth_scale=None, "
             "Tensor[]? weight_assist_matrix=None, Tensor? bias=None, int? dequant_mode=0, "
             "ScalarType? dequant_dtype=0, int? quant_mode=0, ScalarType? quant_dtype=1, "
             "int? group_list_type=0, int[]? tuning_config=None, ScalarType? x_dtype=None, "
             "ScalarType? weight_dtype=None, ScalarType? weight_scale_dtype=None, "
             "ScalarType? x_scale_dtype=None) -> (Tensor, Tensor)")
             .device_call("aclnnGroupedMatmulSwigluQuantV2")
             .accepts(kA2, {{"x", kI8},
                            {"weight", kI8},
                            {"weight_scale", kF32 | kBF16},
                            {"x_scale", kF32},
                            {"group_list", kI64},
                            {"dequant_dtype", kF32},
                            {"quant_dtype", kI8}})
             .accepts(k950, {{"x", kFloat8},
                             {"weight", kFloat8},
                             {"weight_scale", kF32 | kBF16},
                             {"x_scale", kF32},
                             {"group_list", kI64},
                             {"dequant_dtype", kF32},
                             {"quant_dtype", kFloat8}})
             .accepts(k950, {{"x", kHif8},
                             {"weight", kHif8},
                             {"weight_scale", kF32 | kBF16},
                             {"x_scale", kF32},
                             {"group_list", kI64},
                             {"dequant_dtype", kF32},
                             {"quant_dtype", kHif8}})
             .accepts(k950, {{"x", kFloat8},
                             {"weight", kFloat8},
                             {"weight_scale", kE8M0},
                             {"x_scale", kE8M0},
                             {"group_list", kI64},
                             {"dequant_dtype", kF32},
                             {"quant_dtype", kFloat8}})
             .accepts(k950, {{"x", kE2M1},
                             {"weight", kE2M1},
                             {"weight_scale", kE8M0},
                             {"x_scale", kE8M0},
                             {"group_list", kI64},
                             {"dequant_dtype", kF32},
                             {"quant_dtype", kFloat8 | kE2M1}})
             .carries("x", "x_dtype")
             .carries("weight", "weight_dtype")
             .carries("weight_scale", "weight_scale_dtype")
             .carries("x_scale", "x_scale_dtype")
             .lists_every_dtype()
             .advises_if_lacking(
                 "For each expert, multiply, compute silu(a) * b, and call npu_dynamic_quant")
             .reads("dequant_dtype", {{kOmitted, at::kFloat}, {at::kByte, at::kFloat}})
             .reads("quant_dtype", Alias{kOmitted, at::kChar})
             .does_not_emulate(kA2AndA3, {{"x", kI8 | kI32}})
             .does_not_emulate(k950, {{"dequant_dtype", kF16 | kBF16}})
             .does_not_emulate(k950, {{"x", kI8 | kI32}, {"weight", kI32}})
             .does_not_emulate(k950, {{"x", kFloat4}, {"weight", kE1M2 | kFloat8}})
             .does_not_emulate(k950, {{"x", kE1M2 | kFloat8}, {"weight", kFloat4}})
             .does_not_emulate({"smooth_scale", "weight_assist_matrix", "bias"})
             .ignores({"tuning_config"})
             .gradient(Gradient::kDetached)
             .in_torch_npu(
                 "Multiply each group by its weight, apply SwiGLU with the first half activated, "
                 "and quantize: each row in mode 0, and to MX in mode 2."));
}

}  // namespace npu_emu::moe

// The SwiGLUs of experts, most of them between two quantized products, in float32 throughout.
#include <c10/util/accumulate.h>

#include "judge/warnings.h"
#include "ops/npu/matmuls.h"
#include "ops/npu/moe/groups.h"
#include "ops/npu/mx.h"
#include "ops/npu/narrow_matmul.h"
#include "ops/support/formats.h"

namespace npu_emu::moe {
namespace {

// The defaults give a * sigmoid(a) * b, with a on the left.
struct Gate {
  Tensor operator()(const Tensor& v) const {
    const std::vector<Tensor> halves =
        mode == 1 ? v.unflatten(1, {-1, 2}).unbind(2) : v.tensor_split(2, 1);
    const bool is_swapped = mode != 1 && !activates_left;
    const Tensor& a = halves[is_swapped ? 1 : 0];
    const Tensor& b = halves[is_swapped ? 0 : 1];
    if (mode == 0) return a.mul(a.sigmoid()).mul_(b);
    const Tensor capped = a.clamp_max(limit);
    return capped.mul(alpha).sigmoid_().mul_(capped).mul_(b.clamp(-limit, limit).add_(bias));
  }

  int64_t mode = 0;
  bool activates_left = true;
  double limit = 0;
  double alpha = 0;
  double bias = 0;
};

// A parameter as [groups, columns or 1], where it was given as that, or without its first axis.
OptionalTensor by_group(Call& call, const char* name, const OptionalTensor& given,
                        const c10::SymInt& groups, const c10::SymInt& columns, bool may_be_single) {
  if (!given) return given;
  Tensor rows = given->dim() == 1 ? given->unsqueeze(is_one(groups) ? 0 : 1) : *given;
  call.require(
      has_shape(rows, {groups, columns}) || (may_be_single && has_shape(rows, {groups, 1})), name,
      " has shape ", given->sym_sizes(), ", expected [", groups, ", ", columns, "]");
  return rows;
}

TensorPair dequant_swiglu_quant(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("x");
  const OptionalTensor activation_scale = given.optional("activation_scale");
  const OptionalTensor bias = given.optional("bias");
  const OptionalTensor sizes = given.optional("group_index");
  const int64_t quant_mode = given.integer("quant_mode");
  const int64_t swiglu_mode = given.integer("swiglu_mode");
  const auto activate_dim = given.optional<int64_t>("activate_dim");
  check_rank(call, "x", x, 2, 2);
  constexpr auto kInt8 = static_cast<int64_t>(at::kChar);
  call.emulate_only_if(kEveryProduct, given.optional<int64_t>("dst_type").value_or(kInt8) == kInt8,
                       "a dst_type other than int8 is not emulated");
  call.emulate_only_if(kEveryProduct, given.optional<int64_t>("round_mode").value_or(0) == 0,
                       "a round_mode other than 0, to nearest even, is not emulated");
  call.emulate_only_if(kEveryProduct, activate_dim.value_or(-1) == -1 || activate_dim == 1,
                       "an activate_dim other than the last is not emulated");
  const c10::SymInt rows = x.sym_size(0);
  const c10::SymInt width = x.sym_size(1);
  call.require(may_divide(sizes ? 64 : 2, width), "x has rows of ", width,
               ", expected a multiple of ", sizes ? 64 : 2);
  call.require_on(kWithSizeLimits, !sizes || may_hold(width.sym_le(2 * 10496)), "x has rows of ",
                  width, ", expected at most 20992 with group_index");
  call.require(quant_mode == 0 || quant_mode == 1, "quant_mode is ", quant_mode,
               ", expected 0 or 1");
  call.require(0 <= swiglu_mode && swiglu_mode <= 2, "swiglu_mode is ", swiglu_mode,
               ", expected 0 to 2");
  if (sizes) check_rank(call, "group_index", *sizes, 1, 1);
  if (activation_scale && !has_shape(*activation_scale, {rows, 1}))
    check_shape(call, "activation_scale", *activation_scale, {rows});
  if (bias) check_shape(call, "bias", *bias, {width});
  const c10::SymInt count = sizes ? sizes->sym_size(0) : 1;
  const bool is_static = quant_mode == 0;
  const OptionalTensor of_weights =
      by_group(call, "weight_scale", given.optional("weight_scale"), count, width, false);
  const OptionalTensor factors =
      by_group(call, "quant_scale", given.optional("quant_scale"), count, width / 2, is_static);
  const OptionalTensor offsets =
      by_group(call, "quant_offset", is_static ? given.optional("quant_offset") : std::nullopt,
               count, width / 2, true);
  std::vector<Group> groups;
  if (sizes) groups = checked_groups(call, "group_index", *sizes, Listing::kSizes, count, rows);
  const Tensor codes = allocate_zeros({rows, width / 2}, at::kChar, x.device());
  const Tensor scales = allocate_zeros({rows}, at::kFloat, x.device());
  if (!call.computes(codes)) return {codes, scales};

  if (!sizes) groups = {{0, 0, x.size(0)}};
  warn_of_spare_rows(groups, codes);
  const Gate gate{swiglu_mode, given.flag("activate_left"), given.real("clamp_limit"),
                  given.real("glu_alpha"), given.real("glu_bias")};
  const bool adds_first = bias && !bias->is_floating_point();
  for (const Group& group : groups) {
    Tensor v = f32(adds_first ? group.of(x).add(*bias) : group.of(x));
    if (of_weights && !x.is_floating_point()) v.mul_((*of_weights)[group.expert]);
    if (activation_scale) v.mul_(group.of(activation_scale->flatten()).unsqueeze(1));
    if (bias && !adds_first) v.add_(*bias);
    const Tensor u = gate(v);
    if (is_static) {
      if (factors) u.div_((*factors)[group.expert]);
      group.of(codes).copy_(int8_values(offsets ? u.add_((*offsets)[group.expert]) : u));
    } else {
      quantize_rows(factors ? u.mul_((*factors)[group.expert]) : u, group.of(codes),
                    group.of(scales));
    }
  }
  return {codes, scales};
}

Tensor clipped_swiglu(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("x");
  const OptionalTensor sizes = given.optional("group_index");
  const c10::SymDimVector shape = halved_shape(call, "x", x, given.integer("dim"));
  const int64_t dim = c10::maybe_wrap_dim(given.integer("dim"), x.dim());
  const c10::SymInt rows = c10::multiply_integers(x.sym_sizes().slice(0, dim));
  std::vector<Group> groups;
  if (sizes) {
    check_rank(call, "group_index", *sizes, 1, 1);
    groups = checked_groups(call, "group_index", *sizes, Listing::kSizes, sizes->sym_size(0), rows);
  }
  Tensor out = allocate_zeros(shape, x.scalar_type(), x.device());
  if (!call.computes(out)) return out;
  const Tensor results = out.view({rows.expect_int(), -1});
  if (!sizes) groups = {{0, 0, results.size(0)}};
  warn_of_spare_rows(groups, results);
  const Gate gate{given.flag("interleaved") ? 1 : 2, /*activates_left=*/true, given.real("limit"),
                  given.real("alpha"), given.real("bias")};
  const Tensor inputs = x.reshape({results.size(0), -1});
  for (const Group& group : groups) group.of(results).copy_(gate(f32(group.of(inputs))));
  return out;
}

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
    quantize_rows(Gate()(v), group.of(codes), group.of(scales));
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
      group.of(gated).copy_(Gate()(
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
  define(m,
         declare<clipped_swiglu>(
             "npu_clipped_swiglu(Tensor x, *, Tensor? group_index=None, int dim=-1, "
             "float alpha=1.702, float limit=7.0, float bias=1.0, bool interleaved=True) -> Tensor")
             .device_call("aclnnClippedSwiglu")
             .accepts(kA2, {{"x", kFloats}, {"group_index", kI64 | kNone}})
             .advises_if_lacking(
                 "Clamp the two halves, and compute a * sigmoid(alpha * a) * (b + bias)")
             .in_torch_npu("Return ``a * sigmoid(alpha * a) * (b + bias)``, of the clamped even "
                           "and odd elements."));

  define(
      m,
      declare<dequant_swiglu_quant>(
          "npu_dequant_swiglu_quant(Tensor x, *, Tensor? weight_scale=None, Tensor? "
          "activation_scale=None, Tensor? bias=None, Tensor? quant_scale=None, Tensor? "
          "quant_offset=None, Tensor? group_index=None, bool activate_left=False, int "
          "quant_mode=0, "
          "int? dst_type=None, int? round_mode=None, int? activate_dim=None, int swiglu_mode=0, "
          "float clamp_limit=7.0, float glu_alpha=1.702, float glu_bias=1.0) -> (Tensor, Tensor)")
          .device_call("aclnnDequantSwigluQuantV2")
          .accepts(kA2, {{"x", kI32},
                         {"weight_scale", kF32},
                         {"activation_scale", kF32 | kNone},
                         {"bias", kI32 | kFloats | kNone},
                         {"quant_scale", kFloats | kNone},
                         {"quant_offset", kFloats | kNone},
                         {"group_index", kI64 | kNone}})
          .accepts(kA2, {{"x", kF16 | kBF16},
                         {"weight_scale", kF32 | kNone},
                         {"quant_scale", kFloats | kNone},
                         {"quant_offset", kFloats | kNone},
                         {"group_index", kI64 | kNone}})
          .advises_if_lacking(
              "Scale x, compute silu(a) * b of its halves, and call npu_dynamic_quant")
          .in_torch_npu(
              "Dequantize, apply SwiGLU and quantize. By default the second half is activated, and "
              "the quantization is static."));

  define(
      m,
      declare<grouped_swiglu_quant>(
          "npu_grouped_matmul_swiglu_quant(Tensor x, Tensor weight, Tensor group_list, Tensor "
          "weight_scale, Tensor x_scale, *, Tensor? bias=None, Tensor? offset=None) -> (Tensor, "
          "Tensor, Tensor)")
          .device_call("aclnnGroupedMatmulSwigluQuantWeightNZ")
          .accepts(kA2 - k950, {{"x", kI8},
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
             .does_not_emulate(kA2 - k950, {{"x", kI8 | kI32}})
             .does_not_emulate(k950, {{"dequant_dtype", kF16 | kBF16}})
             .does_not_emulate(k950, {{"x", kFloat8 | kI8}, {"weight", kFloat4 | kI32}})
             .does_not_emulate({"smooth_scale", "weight_assist_matrix", "bias"})
             .ignores({"tuning_config"})
             .gradient(Gradient::kDetached)
             .in_torch_npu(
                 "Multiply each group by its weight, apply SwiGLU with the first half activated, "
                 "and quantize: each row in mode 0, and to MX in mode 2."));
}

}  // namespace npu_emu::moe

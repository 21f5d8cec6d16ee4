// The private operator behind npu_grouped_matmul. It multiplies the groups of one x by one weight
// tensor.
#include "ops/npu/dynamic_quantization.h"
#include "ops/npu/matmuls.h"
#include "ops/npu/matrices.h"
#include "ops/npu/moe/groups.h"
#include "ops/npu/narrow_matmul.h"
#include "ops/npu/weight.h"
#include "ops/support/few_rows.h"
#include "ops/support/fractal_nz.h"

namespace npu_emu::moe {
namespace {

// The bias and scales of a weight: for one expert, or for all experts along a first axis.
struct Companions {
  Companions of(int64_t expert) const {
    const auto row = [&](const OptionalTensor& all) { return all ? (*all)[expert] : all; };
    return {row(bias), row(scale), row(antiquant_scale), row(antiquant_offset)};
  }

  OptionalTensor bias;
  OptionalTensor scale;
  OptionalTensor antiquant_scale;
  OptionalTensor antiquant_offset;
};

// Multiplies an integer x by an int4 weight. Each int64 of the scale has a float32 in its low half.
Tensor int4_product(const Tensor& x, const Tensor& codes, const Companions& with,
                    const OptionalTensor& per_token) {
  constexpr int kShiftOfInt8 = 8;
  const Tensor scales =
      with.scale.value().to(at::kInt).contiguous().view(at::kFloat).view({-1, 1, codes.size(1)});
  const Tensor weight = codes.unflatten(0, {scales.size(0), -1}).mul(scales).flatten(0, 1);
  const Tensor rows = code_type(x) == kInt4 ? f32(unpack_int4(x)) : f32(x).sub_(kShiftOfInt8);
  Tensor product = rows.mm(weight);
  if (with.bias) product.add_(*with.bias);
  return per_token ? product.mul_(per_token->reshape({-1, 1})) : product;
}

// No operand is empty, and `out` is contiguous.
void multiply(const Tensor& x, const Weight& weight, const Companions& with,
              const OptionalTensor& per_token, const Tensor& out) {
  if (weight.is_int4() && !x.is_floating_point()) {
    out.copy_(int4_product(x, weight.unpacked(), with, per_token));
  } else if (x.scalar_type() == at::kChar) {
    // Always pass per-token scales: only then does a float32 scale keep all of its bits.
    const Tensor one = x.new_ones({1}, at::kFloat);
    multiply_and_scale(x, weight.unpacked(), with.scale.value_or(one), std::nullopt,
                       per_token.value_or(one), with.bias, out);
  } else if (const OptionalTensor& scale = with.antiquant_scale) {
    multiply_by_weight(x, weight, *scale, with.antiquant_offset, with.bias,
                       scale->dim() == 2 && scale->size(0) > 1 ? x.size(1) / scale->size(0) : 0,
                       out);
  } else {
    const Tensor product = matmul_in_float32(x, weight.unpacked());
    out.copy_(with.bias ? product.add_(*with.bias) : product);
  }
}

void multiply_groups(const std::vector<Group>& groups, const Tensor& x, const Weight& weights,
                     const Companions& with, const OptionalTensor& per_token, const Tensor& out) {
  warn_of_spare_rows(groups, out);
  for (const Group& group : groups) {
    if (group.size == 0) continue;
    multiply(group.of(x), weights.of_expert(group.expert), with.of(group.expert),
             per_token ? group.of(*per_token) : per_token, group.of(out));
  }
}

void check_operands(Call& call, const Tensor& x, const Tensor& weight, int64_t group_type) {
  check_rank(call, "x", x, 2, 2);
  const bool wants_transposed = group_type == kByDepth;
  call.require(is_transposed(x) == wants_transposed || is_one(x.sym_size(0)) ||
                   is_one(x.sym_size(1)) || may_equal(x.sym_numel(), 0),
               "x has strides ", x.sym_strides(),
               wants_transposed ? ", expected a transposed view with group_type 2"
                                : ", expected no transposed view");
  check_stored_extent(call, "x", x);
  check_stored_extent(call, "weight", weight);
  if (x.scalar_type() == at::kChar) check_int8_depth(call, x.sym_size(1));
  call.emulate_only_if(kEveryProduct,
                       weight.is_floating_point() || may_hold(x.sym_size(1).sym_gt(0)),
                       "K = 0 with an integer weight is not emulated");
  if (!is_fractal_nz(weight)) return;
  const Tensor stored = is_transposed(weight) ? weight.mT() : weight;
  require_of_fractal_nz(call, kA2, group_type != kByDepth,
                        "a weight in FRACTAL_NZ has group_type 2, expected format ND");
  require_of_fractal_nz(
      call, kA2,
      stored.size(-2) % 16 == 0 &&
          (weight.element_size() > 2 || stored.size(-1) * weight.element_size() % 32 == 0),
      "a weight in FRACTAL_NZ is not whole tiles, expected stored rows that divide by 16, and "
      "stored columns that fill multiples of 32 bytes");
}

void check_companions(Call& call, const Companions& with, const Tensor& weight,
                      const c10::SymInt& depth, const c10::SymInt& columns) {
  c10::SymDimVector shape(weight.sym_sizes().slice(0, weight.dim() - 2));
  shape.push_back(columns);
  if (with.bias) check_shape(call, "bias", *with.bias, shape);
  const OptionalTensor& scale = with.scale ? with.scale : with.antiquant_scale;
  if (!scale) return;
  const char* name = with.scale ? "scale" : "antiquant_scale";
  if (code_type(weight) == kInt4 && scale->dim() == weight.dim()) {
    const c10::SymInt runs = scale->sym_size(-2);
    call.require(may_divide(runs, depth), name, " has ", runs,
                 " rows for each expert, expected a divisor of K, which is ", depth);
    shape.insert(shape.end() - 1, runs);
  }
  check_shape(call, name, *scale, shape);
  if (with.antiquant_offset) check_shape(call, "antiquant_offset", *with.antiquant_offset, shape);
}

Tensor products_by_depth(Call& call, const Tensor& x, const Tensor& weight, const Tensor& list,
                         Listing listing) {
  check_rank(call, "group_list", list, 1, 1);
  const std::vector<Group> groups =
      checked_groups(call, "group_list", list, listing, list.sym_size(0), x.sym_size(1));
  Tensor out = allocate_zeros({list.sym_size(0), x.sym_size(0), weight.sym_size(1)},
                              x.scalar_type(), x.device());
  if (!call.computes(out)) return out;
  for (const Group& group : groups)
    out[group.expert].copy_(matmul_in_float32(group.of(x, 1), group.of(weight)));
  return out;
}

Tensor narrow_matmuls(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight,
                      const OptionalTensor& bias, const Tensor& list, Listing listing,
                      Dtype dtype) {
  check_expert_operands(call, x, weight);
  const c10::SymInt experts = weight.codes.sym_size(0);
  if (bias) check_shape(call, "bias", *bias, {experts, weight.columns()});
  const std::vector<Group> groups =
      checked_groups(call, "group_list", list, listing, experts, x.rows());
  Tensor out = allocate_zeros({x.rows(), weight.columns()}, dtype, x.codes.device());
  if (!call.computes(out)) return out;
  warn_of_spare_rows(groups, out);
  for (const Group& group : groups) {
    if (group.size == 0) continue;
    group.of(out).copy_(scaled_product(x.rows_of(group), weight.of_expert(group.expert),
                                       bias ? (*bias)[group.expert] : bias));
  }
  return out;
}

// Without a group list, all the rows are multiplied by one weight.
Tensor expert_matmuls(Call& call, const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                      const OptionalTensor& scale, const OptionalTensor& antiquant_scale,
                      const OptionalTensor& antiquant_offset, const OptionalTensor& per_token,
                      const OptionalTensor& list, int64_t group_type, int64_t list_type,
                      Dtype dtype, std::optional<Dtype> x_dtype,
                      std::optional<Dtype> weight_dtype) {
  const int64_t rank = list && group_type == kByRows ? 3 : 2;
  const auto listing = static_cast<Listing>(list_type);
  if (const Dtype held = carried_dtype(x.scalar_type(), x_dtype); is_narrow_float(held)) {
    call.emulate_only_if(
        kEveryProduct, rank == 3,
        "a float of 8 or 4 bits is not emulated without one weight tensor and group_type 0");
    return narrow_matmuls(
        call, {"x", x, held, "per_token_scale", per_token},
        {"weight", weight, carried_dtype(weight.scalar_type(), weight_dtype), "scale", scale}, bias,
        list.value(), listing, dtype);
  }
  check_rank(call, "weight", weight, rank, rank);
  check_operands(call, x, weight, group_type);
  const c10::SymInt depth =
      code_type(x) == kInt4 ? unpacked_size(call, x.sym_size(1)) : x.sym_size(1);
  const Weight matrices(call, "weight", weight, depth);
  const bool is_int4_product = matrices.is_int4() && !x.is_floating_point();
  call.require(
      !is_int4_product || rank == 3,
      "weight is int4 and x is an integer tensor, expected one weight of rank 3 with group_type 0");
  call.require_on(k310P, rank == 3,
                  "weight is not one tensor of rank 3 with group_type 0, expected just that");
  call.require_on(k310P, may_divide(16, matrices.columns()), "weight has N = ", matrices.columns(),
                  ", expected a multiple of 16");
  call.require(list_type != 2 || x.scalar_type() == at::kChar,
               "group_list_type is 2, expected int8 x with it");
  call.require_on(kWithSizeLimits,
                  !list || list->dim() == 0 || may_hold(list->sym_size(0).sym_le(1024)),
                  "group_list is too long, expected at most 1024 groups");
  if (group_type == kByDepth) {
    call.require(weight.is_floating_point() && !bias,
                 "group_type is 2, expected floating-point operands and no bias with it");
    return products_by_depth(call, x, weight, list.value(), listing);
  }
  const Companions with{bias, scale, antiquant_scale, antiquant_offset};
  check_companions(call, with, weight, depth, matrices.columns());
  if (per_token && !(is_int4_product && has_shape(*per_token, {x.sym_size(0), 1})))
    check_shape(call, "per_token_scale", *per_token, {x.sym_size(0)});
  std::vector<Group> groups;
  if (list)
    groups = checked_groups(call, "group_list", *list, listing, weight.sym_size(0), x.sym_size(0));

  Tensor out = allocate_zeros({x.sym_size(0), matrices.columns()}, dtype, x.device());
  if (!call.computes(out)) return out;
  list ? multiply_groups(groups, x, matrices, with, per_token, out)
       : multiply(x, matrices, with, per_token, out);
  return out;
}

Tensor quantized_matmuls(Call& call, const Tensor& x, const Tensor& stored, const Tensor& scale,
                         const Tensor& totals, std::optional<std::string_view> given_mode) {
  const std::string_view mode = given_mode.value_or("pertoken");
  call.emulate_only_if(kEveryProduct, mode != "pertensor",
                       "quant_mode 'pertensor' is not emulated");
  call.require(mode == "pertoken", "quant_mode is '", mode,
               "', expected 'pertoken' or 'pertensor'");
  check_rank(call, "x", x, 2, 2);
  check_rank(call, "quantized_weight", stored, 3, 3);
  check_int8_depth(call, x.sym_size(1));
  const Weight matrices(call, "the transposed quantized_weight", stored.mT(), x.sym_size(1));
  check_shape(call, "weight_scale", scale, {stored.sym_size(0), matrices.columns()});
  const std::vector<Group> groups = checked_groups(call, "group_list", totals, Listing::kTotals,
                                                   stored.sym_size(0), x.sym_size(0));
  Tensor out = allocate_zeros({x.sym_size(0), matrices.columns()}, at::kHalf, x.device());
  if (!call.computes(out) || x.size(1) == 0) return out;
  const Tensor codes = allocate_like(x, at::kChar);
  const Tensor row_scales = allocate({x.size(0)}, at::kFloat, at::kCPU);
  quantize_rows(x, codes, row_scales);
  multiply_groups(groups, codes, matrices, {std::nullopt, scale, std::nullopt, std::nullopt},
                  row_scales, out);
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<expert_matmuls>(
          "_grouped_matmul(Tensor x, Tensor weight, Tensor? bias, Tensor? scale, "
          "Tensor? antiquant_scale, Tensor? antiquant_offset, Tensor? per_token_scale, "
          "Tensor? group_list, int group_type, int group_list_type, ScalarType output_dtype, "
          "ScalarType? x_dtype=None, ScalarType? weight_dtype=None, ScalarType? scale_dtype=None, "
          "ScalarType? per_token_scale_dtype=None) -> Tensor")
          .device_call("aclnnGroupedMatmulV5")
          .device_call_if("weight", holds_fractal_nz, "aclnnGroupedMatmulWeightNz")
          .accepts(kA2 | k310P, {{"x", kF16},
                                 {"weight", kF16},
                                 {"group_list", kI64 | kNone},
                                 {"output_dtype", kF16},
                                 {"bias", kF16 | kNone}})
          .accepts(kA2, {{"x", kF32 | kBF16},
                         {"weight", same_as("x")},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", same_as("x")},
                         {"bias", kF32 | kNone}})
          .accepts(kA2, {{"x", kI8},
                         {"weight", kI8},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", kF16},
                         {"bias", kI32 | kFloats | kNone},
                         {"scale", kF32},
                         {"per_token_scale", kF32 | kNone}})
          .accepts(kA2, {{"x", kI8},
                         {"weight", kI8},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", kBF16},
                         {"bias", kI32 | kFloats | kNone},
                         {"scale", kF32 | kBF16},
                         {"per_token_scale", kF32 | kNone}})
          .accepts(kA2, {{"x", kI8},
                         {"weight", kI8},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", kI32},
                         {"bias", kI32 | kNone}})
          .accepts(kA2, {{"x", kF16},
                         {"weight", kI8 | kI32},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", kF16},
                         {"bias", kF16 | kNone},
                         {"antiquant_scale", kF16},
                         {"antiquant_offset", kF16 | kNone}})
          .accepts(kA2, {{"x", kBF16},
                         {"weight", kI8 | kI32},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", kBF16},
                         {"bias", kF32 | kNone},
                         {"antiquant_scale", kBF16},
                         {"antiquant_offset", kBF16 | kNone}})
          .accepts(kA2, {{"x", kI8},
                         {"weight", kI32},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", kF16 | kBF16},
                         {"bias", kF32},
                         {"scale", kI64},
                         {"per_token_scale", kF32}})
          .accepts(kA2, {{"x", kI32},
                         {"weight", kI32},
                         {"group_list", kI64 | kNone},
                         {"output_dtype", kF16 | kBF16},
                         {"scale", kI64},
                         {"per_token_scale", kF32 | kNone}})
          .accepts(k950, {{"x", kF16 | kBF16},
                          {"weight", same_as("x")},
                          {"group_list", kI64 | kNone},
                          {"output_dtype", same_as("x")},
                          {"bias", same_as("x") | kF32}})
          .accepts(k950, {{"x", kFloat8},
                          {"weight", kFloat8},
                          {"group_list", kI64 | kNone},
                          {"output_dtype", kFloats},
                          {"scale", kF32 | kE8M0},
                          {"per_token_scale", same_as("scale")}})
          .accepts(k950, {{"x", kHif8},
                          {"weight", kHif8},
                          {"group_list", kI64 | kNone},
                          {"output_dtype", kFloats},
                          {"scale", kF32},
                          {"per_token_scale", same_as("scale")}})
          .accepts(k950, {{"x", kE2M1},
                          {"weight", kE2M1},
                          {"group_list", kI64 | kNone},
                          {"output_dtype", kFloats},
                          {"scale", kE8M0},
                          {"per_token_scale", same_as("scale")},
                          {"bias", kF32 | kNone}})
          .carries("x", "x_dtype")
          .carries("weight", "weight_dtype")
          .carries("scale", "scale_dtype")
          .carries("per_token_scale", "per_token_scale_dtype")
          .ignores({"scale_dtype", "per_token_scale_dtype"})
          .does_not_emulate(k950, {{"x", kNarrowFloats}, {"per_token_scale", kNone}})
          .does_not_emulate(k950, {{"x", kFloat8 | kHif8}, {"bias", kGiven}})
          .does_not_emulate(k950, {{"x", kE2M1}, {"bias", kGiven - kF32}})
          .does_not_emulate(k950, {{"x", kFloat4}, {"weight", kE1M2 | kFloat8}})
          .does_not_emulate(k950, {{"x", kE1M2 | kFloat8}, {"weight", kFloat4}})
          .advises_if_lacking("Split x by its groups, and call torch.matmul for each")
          .advises(kA2, "bias", "Pass bias.float() with bfloat16 x")
          .does_not_emulate(kA2, {{"x", kI8}, {"weight", kI8}, {"output_dtype", kI8}})
          .does_not_emulate(kA2,
                            {{"x", kI8 | kI32}, {"weight", kI32}, {"scale", Dtypes::all() - kI64}})
          .does_not_emulate(kA2, {{"x", kI8}, {"weight", kI32}, {"bias", kNone}})
          .does_not_emulate(kA2, {{"x", kI8}, {"weight", kI32}, {"per_token_scale", kNone}})
          .reported_as("npu_grouped_matmul"));

  define(m,
         declare<quantized_matmuls>(
             "npu_quant_grouped_matmul_dequant(Tensor x, Tensor quantized_weight, "
             "Tensor weight_scale, Tensor group_list, *, Tensor? bias=None, Tensor? x_scale=None, "
             "Tensor? x_offset=None, Tensor? smooth_scale=None, "
             "str? quant_mode='pertoken') -> Tensor")
             .device_call("aclnnQuantGroupedMatmulDequant")
             .accepts(k310P, {{"x", kF16},
                              {"quantized_weight", kI8},
                              {"weight_scale", kF32},
                              {"group_list", kI64}})
             .advises_if_lacking("Call npu_dynamic_quant, and then npu_grouped_matmul")
             .does_not_emulate({"bias", "x_scale", "x_offset", "smooth_scale"})
             .in_torch_npu(
                 "Quantize each row of ``x``, and multiply each group by its int8 ``[N, K]`` "
                 "weight."));
}

}  // namespace npu_emu::moe

// The private operator behind npu_grouped_matmul: the groups of one x, by one weight tensor.
#include "ops/npu/int4.h"
#include "ops/npu/matmuls.h"
#include "ops/npu/matrices.h"
#include "ops/npu/moe/groups.h"
#include "ops/support/few_rows.h"
#include "ops/support/fractal_nz.h"

namespace npu_emu::moe {
namespace {

// What goes with a weight: for one expert, or for all of them along a first axis.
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

Tensor float32_product(const Tensor& x, const Tensor& weight) {
  return has_few_rows(x, weight) ? multiply_few_rows(x, weight, at::kFloat)
                                 : f32(x).mm(f32(weight));
}

// Nothing here is empty, and `out` is contiguous.
void multiply(const Tensor& x, const Weight& weight, const Companions& with,
              const OptionalTensor& per_token, const Tensor& out) {
  if (x.scalar_type() == at::kChar) {
    // With per-token scales, a float32 scale keeps all of its bits.
    const Tensor one = x.new_ones({1}, at::kFloat);
    multiply_and_scale(x, weight.unpacked(), with.scale.value_or(one), std::nullopt,
                       per_token.value_or(one), with.bias, out);
  } else if (const OptionalTensor& scale = with.antiquant_scale) {
    multiply_by_weight(x, weight, *scale, with.antiquant_offset, with.bias,
                       scale->dim() == 2 && scale->size(0) > 1 ? x.size(1) / scale->size(0) : 0,
                       out);
  } else {
    const Tensor product = float32_product(x, weight.unpacked());
    out.copy_(with.bias ? product.add_(*with.bias) : product);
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
  if (with.scale) check_shape(call, "scale", *with.scale, shape);
  if (!with.antiquant_scale) return;
  if (code_type(weight) == kInt4 && with.antiquant_scale->dim() == weight.dim()) {
    const c10::SymInt runs = with.antiquant_scale->sym_size(-2);
    call.require(may_divide(runs, depth), "antiquant_scale has ", runs,
                 " rows for each expert, expected a divisor of K, which is ", depth);
    shape.insert(shape.end() - 1, runs);
  }
  check_shape(call, "antiquant_scale", *with.antiquant_scale, shape);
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
    out[group.expert].copy_(float32_product(group.of(x, 1), group.of(weight)));
  return out;
}

// With no list, all the rows meet one weight.
Tensor products(Call& call, const Tensor& x, const Tensor& weight, const OptionalTensor& bias,
                const OptionalTensor& scale, const OptionalTensor& antiquant_scale,
                const OptionalTensor& antiquant_offset, const OptionalTensor& per_token,
                const OptionalTensor& list, int64_t group_type, int64_t list_type, Dtype dtype) {
  const int64_t rank = list && group_type == kByRows ? 3 : 2;
  check_rank(call, "weight", weight, rank, rank);
  check_operands(call, x, weight, group_type);
  const Weight matrices(call, "weight", weight, x.sym_size(1));
  call.require_on(k310P, rank == 3,
                  "weight is not one tensor of rank 3 with group_type 0, expected just that");
  call.require_on(k310P, may_divide(16, matrices.columns()), "weight has N = ", matrices.columns(),
                  ", expected a multiple of 16");
  call.require(list_type != 2 || x.scalar_type() == at::kChar,
               "group_list_type is 2, expected int8 x with it");
  call.require(!list || list->dim() == 0 || may_hold(list->sym_size(0).sym_le(1024)),
               "group_list is too long, expected at most 1024 groups");
  const auto listing = static_cast<Listing>(list_type);
  if (group_type == kByDepth) {
    call.require(weight.is_floating_point() && !bias,
                 "group_type is 2, expected floating-point operands and no bias with it");
    return products_by_depth(call, x, weight, list.value(), listing);
  }
  const Companions with{bias, scale, antiquant_scale, antiquant_offset};
  check_companions(call, with, weight, x.sym_size(1), matrices.columns());
  if (per_token) check_shape(call, "per_token_scale", *per_token, {x.sym_size(0)});
  std::vector<Group> groups;
  if (list)
    groups = checked_groups(call, "group_list", *list, listing, weight.sym_size(0), x.sym_size(0));

  Tensor out = allocate_zeros({x.sym_size(0), matrices.columns()}, dtype, x.device());
  if (!call.computes(out)) return out;
  if (list) warn_of_spare_rows(groups, out);
  if (!list) multiply(x, matrices, with, per_token, out);
  for (const Group& group : groups) {
    if (group.size == 0) continue;
    multiply(group.of(x), matrices.of_expert(group.expert), with.of(group.expert),
             per_token ? group.of(*per_token) : per_token, group.of(out));
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<products>(
          "_grouped_matmul(Tensor x, Tensor weight, Tensor? bias, Tensor? scale, Tensor? "
          "antiquant_scale, Tensor? antiquant_offset, Tensor? per_token_scale, Tensor? group_list, "
          "int group_type, int group_list_type, ScalarType output_dtype) -> Tensor")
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
          .advises_if_lacking("Split x by its groups, and call torch.matmul for each")
          .advises(kA2, "bias", "Pass bias.float() with bfloat16 x")
          .does_not_emulate(kA2, {{"x", kI8}, {"weight", kI8}, {"output_dtype", kI8}})
          .does_not_emulate(kA2, {{"x", kI8 | kI32}, {"weight", kI32}})
          .reported_as("npu_grouped_matmul"));
}

}  // namespace npu_emu::moe

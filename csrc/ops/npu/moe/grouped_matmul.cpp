// npu_grouped_matmul. Every form comes down to calls of one private operator, on single tensors.
#include <ATen/ops/cat.h>

#include "kernels/int8_matmul.h"
#include "ops/npu/int4.h"
#include "ops/npu/matrices.h"
#include "ops/npu/moe/groups.h"
#include "ops/npu/products.h"
#include "ops/support/fractal_nz.h"

namespace npu_emu::moe {
namespace {

using Tensors = std::vector<Tensor>;
using OptionalTensors = std::optional<Tensors>;

constexpr int64_t kByRows = 0;
constexpr int64_t kByDepth = 2;
constexpr int64_t kUngrouped = -1;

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

// Nothing here is empty, and `out` is contiguous.
void multiply(const Tensor& x, const Tensor& weight, const Companions& with,
              const OptionalTensor& per_token, const Tensor& out) {
  if (x.scalar_type() == at::kChar) {
    // With per-token scales, a float32 scale keeps all of its bits.
    const Tensor one = x.new_ones({1}, at::kFloat);
    multiply_and_scale(x, weight, with.scale.value_or(one), std::nullopt, per_token.value_or(one),
                       with.bias, out);
  } else if (const OptionalTensor& scale = with.antiquant_scale) {
    multiply_by_weight(x, weight, *scale, with.antiquant_offset, with.bias,
                       scale->dim() == 2 ? x.size(1) / scale->size(0) : 0, out);
  } else {
    const Tensor product = f32(x).mm(f32(weight));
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
  for (const auto& [name, operand] : {std::pair("x", x), std::pair("weight", weight)}) {
    check_extent(call, kEveryProduct, name, "its innermost stored dimension",
                 operand.sym_size(is_transposed(operand) ? -2 : -1));
  }
  call.emulate_only_if(
      kEveryProduct,
      x.scalar_type() != at::kChar ||
          may_hold(x.sym_size(1).sym_le(kernels::Int8Matmul::kMaxDepth)),
      "K is so large that the int32 accumulator can overflow; that is not emulated");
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
    multiply(group.of(x, 1), group.of(weight), {}, std::nullopt, out[group.expert]);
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
  const Tensor all = matrices.as_int8();
  if (!list) multiply(x, all, with, per_token, out);
  for (const Group& group : groups) {
    if (group.size == 0) continue;
    multiply(group.of(x), all[group.expert], with.of(group.expert),
             per_token ? group.of(*per_token) : per_token, group.of(out));
  }
  return out;
}

const Operator kGroupProducts =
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
        .advises(kA2, "bias", "Pass bias.float() with bfloat16 x")
        .does_not_emulate(kA2, {{"x", kI8}, {"weight", kI8}, {"output_dtype", kI8}})
        .does_not_emulate(kA2, {{"x", kI8 | kI32}, {"weight", kI32}})
        .gradient(Gradient::kRaises)
        .reported_as("npu_grouped_matmul");

// The arguments of both overloads, but for the groups.
struct Lists {
  // With the i-th member of each list.
  Tensor call(const Tensor& rows, size_t i, const OptionalTensor& per_token,
              const OptionalTensor& list = {}, int64_t list_type = 0) const {
    const auto member = [&](const OptionalTensors& all) {
      return is_given(all) ? OptionalTensor(all->at(i)) : std::nullopt;
    };
    return kGroupProducts.call(rows, weight[i], member(bias), member(scale),
                               member(antiquant_scale), member(antiquant_offset), per_token, list,
                               group_type, list_type, dtype.value_or(rows.scalar_type()));
  }

  OptionalTensor tokens_scale(size_t i) const {
    return is_given(per_token_scale) ? OptionalTensor(per_token_scale.value().at(i)) : std::nullopt;
  }
  static bool is_given(const OptionalTensors& list) { return list && !list->empty(); }

  const Tensors& x;
  const Tensors& weight;
  const OptionalTensors& bias;
  const OptionalTensors& scale;
  const OptionalTensors& antiquant_scale;
  const OptionalTensors& antiquant_offset;
  const OptionalTensors& per_token_scale;
  int64_t split_item;
  int64_t group_type;
  std::optional<Dtype> dtype;
};

void check_lists(Call& call, const Lists& lists) {
  const size_t count = lists.weight.size();
  call.require(1 <= count && count <= 128, "weight has ", count, " tensors, expected 1 to 128");
  call.require(lists.x.size() == count || (lists.x.size() == 1 && lists.group_type != kUngrouped),
               "x has ", lists.x.size(),
               " tensors, expected one for each weight, or with groups just one");
  for (const OptionalTensors* list :
       {&lists.bias, &lists.scale, &lists.antiquant_scale, &lists.antiquant_offset}) {
    call.require(!Lists::is_given(*list) || list->value().size() == count,
                 "a bias or scale must have a tensor for each of the ", count, " weights");
  }
  call.require(!Lists::is_given(lists.per_token_scale) ||
                   lists.per_token_scale.value().size() == lists.x.size(),
               "per_token_scale must have a tensor for each x");
  call.require(0 <= lists.split_item && lists.split_item <= 3, "split_item is ", lists.split_item,
               ", expected 0 to 3");
  call.require(
      lists.group_type == kUngrouped || lists.group_type == kByRows || lists.group_type == kByDepth,
      "group_type is ", lists.group_type, ", expected -1, 0 or 2");
  call.emulate_only_if(kEveryProduct, lists.group_type != kByDepth || count == 1,
                       "group_type 2 with several weights is not emulated");
}

Tensors ungrouped(const Lists& lists) {
  Tensors results;
  for (size_t i = 0; i < lists.x.size(); ++i) {
    const Tensor& x = lists.x[i];
    c10::SymDimVector shape(x.sym_sizes());
    const Tensor product = lists.call(x.dim() > 2 ? x.flatten(0, -2) : x, i, lists.tokens_scale(i));
    shape.back() = product.sym_size(1);
    results.push_back(product.view_symint(shape));
  }
  return results;
}

Tensor concatenated(const Tensors& parts) {
  const Unjudged part;
  return at::cat(parts);
}

bool has_values(const Tensor& list) {
  return !list.is_meta() && !list.key_set().has(c10::DispatchKey::Python);
}

std::vector<Group> groups_on_host(Call& call, const Tensor& list, int64_t list_type, size_t experts,
                                  int64_t rows) {
  call.require(list.scalar_type() == at::kLong, "group_list is ", torch_name(list.scalar_type()),
               ", expected int64");
  const Unjudged part;
  return checked_groups(call, "group_list", list.cpu(), static_cast<Listing>(list_type),
                        static_cast<int64_t>(experts), rows);
}

// The tensors of x are the groups, so a list can only repeat their sizes.
void check_groups_of_list(Call& call, const Tensors& x, const Tensor& list, int64_t list_type) {
  if (!has_values(list)) return;
  for (const Group& group : groups_on_host(call, list, list_type, x.size(), INT32_MAX)) {
    call.limit(kEveryProduct, group.size == x[group.expert].size(0), "group_list gives ",
               group.size, " rows to expert ", group.expert, ", expected the ",
               x[group.expert].size(0), " of its x");
  }
}

// One x, and a list of weights. The host must know the groups.
Tensors split_over_weights(Call& call, const Lists& lists, const Tensor& list, int64_t list_type) {
  const Tensor& x = lists.x.front();
  check_rank(call, "x", x, 2, 2);
  call.require(lists.split_item >= 2 || list_type == 0, "group_list_type is ", list_type,
               ", expected running totals with this split_item");
  call.emulate_only_if(kEveryProduct, has_values(list),
                       "tracing a list of weights with one x is not emulated");
  const OptionalTensor per_token = lists.tokens_scale(0);
  if (per_token) check_shape(call, "per_token_scale", *per_token, {x.sym_size(0)});
  const auto groups = groups_on_host(call, list, list_type, lists.weight.size(), x.size(0));
  call.conclude();
  Tensors parts;
  for (const Group& group : groups)
    parts.push_back(
        lists.call(group.of(x), group.expert, per_token ? group.of(*per_token) : per_token));
  if (lists.split_item < 2) return parts;
  const Unjudged padding;
  parts.push_back(parts.back().new_zeros(
      {x.size(0) - groups.back().start - groups.back().size, parts.back().size(1)}));
  return {concatenated(parts)};
}

Tensors run(Call& call, const Lists& lists, const OptionalTensor& list, int64_t list_type) {
  check_lists(call, lists);
  call.require(0 <= list_type && list_type <= 2, "group_list_type is ", list_type,
               ", expected 0 to 2");
  const bool gives_one = lists.split_item >= 2;
  for (const Tensor& weight : lists.weight) {
    const Tensor& first = lists.weight.front();
    call.require(weight.dtype() == first.dtype() && weight.dim() >= 2,
                 "the weights must be matrices of one dtype");
    call.require(!gives_one || may_equal(weight.sym_size(-1), first.sym_size(-1)),
                 "the weights must have one N with split_item 2 or 3");
  }
  const bool is_stacked =
      lists.group_type == kByDepth || (lists.weight.size() == 1 && lists.weight[0].dim() == 3);
  if (lists.group_type == kUngrouped) {
    call.require(!gives_one && !list,
                 "group_type is -1, expected split_item 0 or 1 and no group_list with it");
    return ungrouped(lists);
  }
  if (!is_stacked && lists.x.size() == lists.weight.size() && (lists.x.size() > 1 || !list)) {
    call.require(gives_one,
                 "x has a tensor for each weight, expected split_item 2 or 3, or group_type -1");
    for (const Tensor& x : lists.x) check_rank(call, "x", x, 2, 2);
    if (list) check_groups_of_list(call, lists.x, *list, list_type);
    return {concatenated(ungrouped(lists))};
  }
  call.require(list.has_value(), "group_list is None, expected the groups of x");
  if (!is_stacked) return split_over_weights(call, lists, list.value(), list_type);
  call.require(gives_one, "split_item is ", lists.split_item,
               ", expected 2 or 3 with one weight tensor");
  return {lists.call(lists.x[0], 0, lists.tokens_scale(0), list, list_type)};
}

void check_unused(Call& call, std::initializer_list<const OptionalTensors*> lists,
                  std::optional<int64_t> act_type) {
  for (const OptionalTensors* list : lists)
    call.require(!Lists::is_given(*list), "offset and the activation_ arguments must be None");
  call.emulate_only_if(kEveryProduct, act_type.value_or(0) == 0, "act_type is not emulated");
}

Tensors grouped_matmul(Call& call, const Tensors& x, const Tensors& weight,
                       const OptionalTensors& bias, const OptionalTensors& scale,
                       const OptionalTensors& offset, const OptionalTensors& antiquant_scale,
                       const OptionalTensors& antiquant_offset,
                       const OptionalTensors& per_token_scale, const OptionalTensor& list,
                       const OptionalTensors& activation_input,
                       const OptionalTensors& activation_scale,
                       const OptionalTensors& activation_offset, std::optional<int64_t> split_item,
                       std::optional<int64_t> group_type, std::optional<int64_t> list_type,
                       std::optional<int64_t> act_type, std::optional<Dtype> dtype) {
  check_unused(call, {&offset, &activation_input, &activation_scale, &activation_offset}, act_type);
  call.require(group_type.has_value(), "group_type is None, expected -1, 0 or 2");
  return run(call,
             {x, weight, bias, scale, antiquant_scale, antiquant_offset, per_token_scale,
              split_item.value_or(0), group_type.value(), dtype},
             list, list_type.value_or(0));
}

const std::string kBefore =
    "(Tensor[] x, Tensor[] weight, *, Tensor[]? bias=None, Tensor[]? scale=None, Tensor[]? "
    "offset=None, Tensor[]? antiquant_scale=None, Tensor[]? antiquant_offset=None, Tensor[]? "
    "per_token_scale=None, ";
const std::string kAfter =
    " group_list=None, Tensor[]? activation_input=None, Tensor[]? activation_quant_scale=None, "
    "Tensor[]? activation_quant_offset=None, int? split_item=0, int? group_type=None, int? "
    "group_list_type=0, int? act_type=0, ";
constexpr const char* kDoc =
    "Multiply each group of ``x`` by its own weight, and return a list. ``group_list`` holds "
    "running totals, or with ``group_list_type=1`` sizes.";

// It stands first, or torch would read a tensor of groups as a Python list.
const Operator kGroupedMatmul =
    declare<grouped_matmul>(
        "npu_grouped_matmul" + kBefore + "Tensor?" + kAfter +
        "int[]? tuning_config=None, ScalarType? output_dtype=None, int? x_dtype=None, int? "
        "weight_dtype=None, int? scale_dtype=None, int? per_token_scale_dtype=None) -> Tensor[]")
        .device_call("aclnnGroupedMatmulV5")
        .ignores({"tuning_config"})
        .does_not_emulate({"x_dtype", "weight_dtype", "scale_dtype", "per_token_scale_dtype"})
        .composite()
        .in_torch_npu(kDoc);

Tensors with_python_list(Call& call, const Tensors& x, const Tensors& weight,
                         const OptionalTensors& bias, const OptionalTensors& scale,
                         const OptionalTensors& offset, const OptionalTensors& antiquant_scale,
                         const OptionalTensors& antiquant_offset,
                         const OptionalTensors& per_token_scale, at::OptionalIntArrayRef totals,
                         const OptionalTensors& activation_input,
                         const OptionalTensors& activation_scale,
                         const OptionalTensors& activation_offset,
                         std::optional<int64_t> split_item, std::optional<int64_t> group_type,
                         std::optional<int64_t> list_type, std::optional<int64_t> act_type,
                         std::optional<Dtype> dtype) {
  OptionalTensor list;
  if (totals && !x.empty()) {
    const Unjudged part;
    list = x[0].new_empty({static_cast<int64_t>(totals->size())}, at::kLong);
    for (int64_t i = 0; i < list->size(0); ++i) (*list)[i].fill_((*totals)[i]);
  }
  const bool has_groups = totals || split_item.value_or(0) >= 2;
  return grouped_matmul(
      call, x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, per_token_scale,
      list, activation_input, activation_scale, activation_offset, split_item,
      group_type.value_or(has_groups ? kByRows : kUngrouped), list_type, act_type, dtype);
}

const Operator kWithPythonList =
    declare<with_python_list>("npu_grouped_matmul.List" + kBefore + "int[]?" + kAfter +
                              "ScalarType? output_dtype=None) -> Tensor[]")
        .device_call("aclnnGroupedMatmulV5")
        .composite()
        .in_torch_npu(kDoc);

}  // namespace
}  // namespace npu_emu::moe

// npu_grouped_matmul, which takes lists of tensors. Each form of it becomes calls of the private
// operator in expert_matmuls.cpp.
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "dispatch/scratch.h"
#include "judge/capturing.h"
#include "ops/npu/moe/groups.h"
#include "ops/support/formats.h"

namespace npu_emu::moe {
namespace {

using Tensors = std::vector<Tensor>;
using OptionalTensors = std::optional<Tensors>;

// The arguments of both overloads, except group_list and group_list_type.
struct Lists {
  Lists(const NamedArguments& given, int64_t group_type)
      : x(given["x"].toTensorVector()),
        weight(given["weight"].toTensorVector()),
        bias(given.optional<Tensors>("bias")),
        scale(given.optional<Tensors>("scale")),
        antiquant_scale(given.optional<Tensors>("antiquant_scale")),
        antiquant_offset(given.optional<Tensors>("antiquant_offset")),
        per_token_scale(given.optional<Tensors>("per_token_scale")),
        split_item(given.optional<int64_t>("split_item").value_or(0)),
        group_type(group_type),
        dtype(given.optional<Dtype>("output_dtype")) {}

  // Calls the private operator with the i-th member of each list.
  Tensor call(const Tensor& rows, size_t i, const OptionalTensor& per_token,
              const OptionalTensor& list = {}, int64_t list_type = 0) const {
    const auto member = [&](const OptionalTensors& all) {
      return is_given(all) ? OptionalTensor(all->at(i)) : std::nullopt;
    };
    static const Operator matmuls("_grouped_matmul");
    return matmuls.call(rows, weight[i], member(bias), member(scale), member(antiquant_scale),
                        member(antiquant_offset), per_token, list, group_type, list_type,
                        number_of(dtype.value_or(rows.scalar_type())), carried[0], carried[1],
                        carried[2], carried[3]);
  }

  OptionalTensor tokens_scale(size_t i) const {
    return is_given(per_token_scale) ? OptionalTensor(per_token_scale.value().at(i)) : std::nullopt;
  }
  static bool is_given(const OptionalTensors& list) { return list && !list->empty(); }

  Tensors x;
  Tensors weight;
  OptionalTensors bias;
  OptionalTensors scale;
  OptionalTensors antiquant_scale;
  OptionalTensors antiquant_offset;
  OptionalTensors per_token_scale;
  int64_t split_item;
  int64_t group_type;
  std::optional<Dtype> dtype;
  std::array<std::optional<int64_t>, 4> carried;  // the dtypes of x, weight and the two scales
  bool has_fixed_groups = false;                  // group_list was not a tensor
};

void check_lists(Call& call, const Lists& lists) {
  const size_t count = lists.weight.size();
  call.require_with_limit(count >= 1, count <= 128, "weight has ", count,
                          " tensors, expected 1 to 128");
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

std::vector<Group> groups_on_host(Call& call, const Tensor& list, int64_t list_type, size_t experts,
                                  int64_t rows) {
  call.require(list.scalar_type() == at::kLong, "group_list is ", torch_name(list.scalar_type()),
               ", expected int64");
  const Unjudged part;
  return checked_groups(call, "group_list", list.cpu(), static_cast<Listing>(list_type),
                        static_cast<int64_t>(experts), rows);
}

// Each tensor of x is one group, so group_list must agree with their sizes.
void check_groups_of_list(Call& call, const Tensors& x, const Tensor& list, int64_t list_type) {
  if (!has_values(list) || (is_on_device(list) && Mark::of(list)->is_uncomputed)) return;
  for (const Group& group : groups_on_host(call, list, list_type, x.size(), INT32_MAX)) {
    call.limit(kEveryProduct, group.size == x[group.expert].size(0), "group_list gives ",
               group.size, " rows to expert ", group.expert, ", expected the ",
               x[group.expert].size(0), " of its x");
  }
}

// A replay must read group_list again. So the weights are stacked into one tensor, and a single
// call gets the whole group_list.
Tensor over_stacked_weights(Call& call, Lists lists, const Tensor& list, int64_t list_type) {
  call.require_on(k310P, false, "weight is a list, expected one tensor of rank 3");
  call.conclude();
  const auto stack = [](Tensors& members) {
    const Unjudged part;
    const Scratch only_here;
    members = {keeping_format(at::stack(members), members.front())};
  };
  stack(lists.weight);
  for (OptionalTensors* members :
       {&lists.bias, &lists.scale, &lists.antiquant_scale, &lists.antiquant_offset}) {
    if (Lists::is_given(*members)) stack(members->value());
  }
  return lists.call(lists.x[0], 0, lists.tokens_scale(0), list, list_type);
}

// One x, and a list of weights. The host must know the groups.
Tensors split_over_weights(Call& call, const Lists& lists, const Tensor& list, int64_t list_type) {
  const Tensor& x = lists.x.front();
  check_rank(call, "x", x, 2, 2);
  call.require(lists.split_item >= 2 || list_type == 0, "group_list_type is ", list_type,
               ", expected running totals with this split_item");
  call.emulate_only_if(kEveryProduct, has_values(list),
                       "tracing a list of weights with one x is not emulated");
  if (this_threads_capture() != nullptr && is_on_device(list) && !lists.has_fixed_groups) {
    if (lists.split_item >= 2) return {over_stacked_weights(call, lists, list, list_type)};
    refuse_capture("npu_grouped_matmul", kEveryProduct,
                   "the host reads group_list to shape the results",
                   "Pass split_item=2, which gives one tensor.");
  }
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

Tensors checked_and_run(Call& call, const NamedArguments& given, const OptionalTensor& list,
                        std::optional<int64_t> group_type, decltype(Lists::carried) carried = {}) {
  const Tensors weights = given["weight"].toTensorVector();
  call.emulate_only_if(kEveryProduct,
                       !Lists::is_given(given.optional<Tensors>("offset")) || weights.empty() ||
                           weights[0].scalar_type() != at::kInt,
                       "offset with an int4 weight is not emulated");
  for (const std::string_view name :
       {"offset", "activation_input", "activation_quant_scale", "activation_quant_offset"})
    call.require(!Lists::is_given(given.optional<Tensors>(name)),
                 "offset and the activation_ arguments must be None");
  call.emulate_only_if(kEveryProduct, given.optional<int64_t>("act_type").value_or(0) == 0,
                       "act_type is not emulated");
  call.require(group_type.has_value(), "group_type is None, expected -1, 0 or 2");
  Lists lists(given, group_type.value());
  lists.carried = carried;
  lists.has_fixed_groups = !given["group_list"].isTensor();
  return run(call, lists, list, given.optional<int64_t>("group_list_type").value_or(0));
}

Tensors grouped_matmul(Call& call, const NamedArguments& given) {
  const auto told = [&](std::string_view name) { return number_of(given.optional<Dtype>(name)); };
  return checked_and_run(
      call, given, given.optional("group_list"), given.optional<int64_t>("group_type"),
      {told("x_dtype"), told("weight_dtype"), told("scale_dtype"), told("per_token_scale_dtype")});
}

const std::string kBefore =
    "(Tensor[] x, Tensor[] weight, *, Tensor[]? bias=None, Tensor[]? scale=None, "
    "Tensor[]? offset=None, Tensor[]? antiquant_scale=None, Tensor[]? antiquant_offset=None, "
    "Tensor[]? per_token_scale=None, ";
const std::string kAfter =
    " group_list=None, Tensor[]? activation_input=None, Tensor[]? activation_quant_scale=None, "
    "Tensor[]? activation_quant_offset=None, int? split_item=0, int? group_type=None, int? "
    "group_list_type=0, int? act_type=0, ";
constexpr const char* kDoc =
    "Multiply each group of ``x`` by its own weight, and return a list. ``group_list`` holds "
    "running totals, or with ``group_list_type=1`` sizes.";

Tensors with_python_list(Call& call, const NamedArguments& given) {
  const Tensors x = given["x"].toTensorVector();
  const auto totals = given.optional<std::vector<int64_t>>("group_list");
  OptionalTensor list;
  if (totals && !x.empty()) {
    const Unjudged part;
    list = x[0].new_empty({static_cast<int64_t>(totals->size())}, at::kLong);
    for (int64_t i = 0; i < list->size(0); ++i) (*list)[i].fill_((*totals)[i]);
  }
  const bool has_groups = totals || given.optional<int64_t>("split_item").value_or(0) >= 2;
  return checked_and_run(
      call, given, list,
      given.optional<int64_t>("group_type").value_or(has_groups ? kByRows : kUngrouped));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  // This overload comes first, or torch would read a group_list tensor as a Python list.
  define(m,
         declare<grouped_matmul>(
             "npu_grouped_matmul" + kBefore + "Tensor?" + kAfter +
             "int[]? tuning_config=None, ScalarType? output_dtype=None, ScalarType? x_dtype=None, "
             "ScalarType? weight_dtype=None, ScalarType? scale_dtype=None, "
             "ScalarType? per_token_scale_dtype=None) -> Tensor[]")
             .device_call("aclnnGroupedMatmulV5")
             .ignores({"tuning_config"})
             .takes_narrow_floats()
             .composite()
             .in_torch_npu(kDoc));

  define(m, declare<with_python_list>("npu_grouped_matmul.List" + kBefore + "int[]?" + kAfter +
                                      "ScalarType? output_dtype=None) -> Tensor[]")
                .device_call("aclnnGroupedMatmulV5")
                .composite()
                .in_torch_npu(kDoc));
}

}  // namespace npu_emu::moe

// The matmuls that are fused with an all-gather, a reduce-scatter or an all-reduce. Each is a
// composite. It first calls a private operator, which judges the call and returns what this rank
// sends.
#include "ops/npu/fused.h"
#include "ops/npu/matmuls.h"
#include "ops/npu/matrices.h"
#include "ops/support/few_rows.h"
#include "ops/support/process_groups.h"

namespace npu_emu {
namespace {

// The checks that the all-gather and the reduce-scatter share.
void check_sharded(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("self");
  const Tensor& weight = given.tensor("x2");
  const int64_t ranks = given.integer("world_size");
  const std::string mode = given.optional<std::string>("comm_mode").value_or("ai_cpu");
  check_rank(call, "self", x, 2, 2);
  check_rank(call, "x2", weight, 2, 2);
  const c10::SymInt depth = x.sym_size(1);
  check_shape(call, "x2", weight, {depth, weight.sym_size(1)});
  call.require(ranks == 2 || ranks == 4 || ranks == 8 || ranks == 16 || ranks == 32,
               "world_size is ", ranks, ", expected 2, 4, 8, 16 or 32");
  call.require(mode == "ai_cpu" || mode == "aiv", "comm_mode is '", mode,
               "', expected 'ai_cpu' or 'aiv'");
  if (mode == "ai_cpu") {
    const Fix use_aiv{"Pass comm_mode='aiv'."};
    call.require(x.is_floating_point(), "self is int8, expected comm_mode='aiv' with it", use_aiv);
    call.require_with_limit(may_hold(depth.sym_ge(256)), may_hold(depth.sym_le(65534)), "K is ",
                            depth, ", expected 256 to 65534 unless comm_mode is 'aiv'", use_aiv);
    call.require(!is_transposed(x), "self is a transposed view, expected comm_mode='aiv' with it",
                 use_aiv);
  }
  if (x.is_floating_point()) return;
  check_int8_depth(call, depth);
  check_not_empty(call, "self", x);
  check_shape(call, "x2_scale", given.tensor("x2_scale"), {1, weight.sym_size(1)});
  if (const auto scale = given.optional("x1_scale"))
    check_shape(call, "x1_scale", *scale, {x.sym_size(0), 1});
}

Dtype dtype_of_product(const Tensor& x, std::optional<Dtype> asked) {
  return x.is_floating_point() ? x.scalar_type() : asked.value_or(at::kBFloat16);
}

// This rank's matmul, in float32. With int8 operands, it is first rounded as in npu_quant_matmul.
Tensor local_product(Call& call, const Tensor& x, const Tensor& weight,
                     const OptionalTensor& row_scales, const OptionalTensor& column_scales,
                     std::optional<Dtype> asked) {
  check_rank(call, "x", x, 2, 2);
  check_shape(call, "weight", weight, {x.sym_size(1), weight.sym_size(-1)});
  if (row_scales) check_shape(call, "row_scales", *row_scales, {x.sym_size(0), 1});
  if (column_scales) check_shape(call, "column_scales", *column_scales, {1, weight.sym_size(1)});
  Tensor out = allocate({x.sym_size(0), weight.sym_size(1)}, at::kFloat, x.device());
  if (!call.computes(out)) return out;
  if (x.is_floating_point()) return out.copy_(matmul_in_float32(x, weight));
  const Tensor rounded = allocate_like(out, dtype_of_product(x, asked));
  multiply_and_scale(x, weight, column_scales.value().flatten(), std::nullopt,
                     row_scales ? row_scales->flatten() : row_scales, std::nullopt, rounded);
  return out.copy_(rounded);
}

Tensor rounded_part(const Tensor& values, Dtype dtype) {
  const Unjudged part;
  return values.to(dtype);
}

Stack sharded_arguments(const NamedArguments& given) {
  return {given["self"],     given["x2"],           given["world_size"], given["x1_scale"],
          given["x2_scale"], given["output_dtype"], given["comm_mode"]};
}

Tensor rows_to_gather(Call& call, const NamedArguments& given) {
  check_sharded(call, given);
  Tensor rows = allocate_like(given.tensor("self"));
  return call.computes(rows) ? rows.copy_(given.tensor("self")) : rows;
}

TensorPair all_gather_mm(Call& call, const NamedArguments& given) {
  static const Operator judged("_all_gather_mm_rows");
  static const Operator multiply("_local_product");
  const Ranks ranks(call, given.text("hcom"), given.integer("world_size"));
  call.conclude();
  Stack sent = sharded_arguments(given);
  judged.dispatch(sent);
  const Unjudged parts;
  const Tensor gathered = ranks.all_gather(sent[0].toTensor());
  const OptionalTensor scales = given.optional("x1_scale");
  const Tensor product =
      multiply.call(gathered, given["x2"], scales ? ranks.all_gather(scales->contiguous()) : scales,
                    given["x2_scale"], given["output_dtype"]);
  return {product.to(dtype_of_product(gathered, given.optional<Dtype>("output_dtype"))),
          given.flag("gather_output") ? gathered : gathered.new_empty({0})};
}

Tensor addend_to_scatter(Call& call, const NamedArguments& given) {
  check_sharded(call, given);
  const Tensor& x = given.tensor("self");
  call.require(may_divide(given.integer("world_size"), x.sym_size(0)), "self has ", x.sym_size(0),
               " rows, expected a multiple of world_size");
  return local_product(call, x, given.tensor("x2"), given.optional("x1_scale"),
                       given.optional("x2_scale"), given.optional<Dtype>("output_dtype"));
}

Tensor mm_reduce_scatter(Call& call, const NamedArguments& given) {
  static const Operator judged("_mm_reduce_scatter_addend");
  const Ranks ranks(call, given.text("hcom"), given.integer("world_size"));
  call.conclude();
  Stack sent = sharded_arguments(given);
  judged.dispatch(sent);
  return rounded_part(
      ranks.reduce_scatter(sent[0].toTensor()),
      dtype_of_product(given.tensor("self"), given.optional<Dtype>("output_dtype")));
}

Tensor addend_to_reduce(Call& call, const Tensor& x1, const Tensor& x2, const OptionalTensor& bias,
                        const OptionalTensor& x3) {
  check_rank(call, "x1", x1, 2, 3);
  check_rank(call, "x2", x2, 2, 2);
  c10::SymDimVector shape(x1.sym_sizes());
  check_shape(call, "x2", x2, {std::exchange(shape.back(), x2.sym_size(1)), x2.sym_size(1)});
  if (bias) check_shape(call, "bias", *bias, {shape.back()});
  if (x3) check_shape(call, "x3", *x3, shape);
  Tensor out = allocate(shape, at::kFloat, x1.device());
  if (!call.computes(out)) return out;
  out.flatten(0, -2).copy_(matmul_in_float32(x1.flatten(0, -2), x2));
  for (const OptionalTensor& addend : {bias, x3}) {
    if (addend) out.add_(*addend);
  }
  return out;
}

Tensor mm_all_reduce(Call& call, const NamedArguments& given) {
  static const Operator judged("_mm_all_reduce_addend");
  const Ranks ranks(call, given.text("hcom"), std::nullopt);
  call.conclude();
  const Tensor addend = judged.call(given["x1"], given["x2"], given["bias"], given["x3"]);
  return rounded_part(ranks.all_reduce(addend), given.tensor("x1").scalar_type());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  constexpr std::string_view kInTwoCalls =
      "Call torch.matmul and the collective of torch.distributed";
  const std::string of_sharded =
      "(Tensor self, Tensor x2, int world_size, Tensor? x1_scale, Tensor? x2_scale, "
      "ScalarType? output_dtype, str? comm_mode) -> Tensor";
  define(m, declare<rows_to_gather>("_all_gather_mm_rows" + of_sharded)
                .device_call("aclnnAllGatherMatmul")
                .accepts(kA2, {{"self", kF16 | kBF16},
                               {"x2", same_as("self")},
                               {"output_dtype", same_as("self") | kNone}})
                .accepts(kA2, {{"self", kI8},
                               {"x2", kI8},
                               {"x1_scale", kF32 | kNone},
                               {"x2_scale", kF32},
                               {"output_dtype", kF16 | kBF16 | kNone}})
                .advises_if_lacking(kInTwoCalls)
                .does_not_emulate(kA2, {{"x2_scale", kI64}})
                .reported_as("npu_all_gather_base_mm"));

  define(m, declare<local_product>("_local_product(Tensor x, Tensor weight, Tensor? row_scales, "
                                   "Tensor? column_scales, ScalarType? dtype) -> Tensor")
                .follows("_all_gather_mm_rows")
                .renames("self", "x")
                .renames("x2", "weight")
                .renames("x1_scale", "row_scales")
                .renames("x2_scale", "column_scales")
                .renames("output_dtype", "dtype")
                .reported_as("npu_all_gather_base_mm"));

  define(m,
         declare<all_gather_mm>(
             "npu_all_gather_base_mm(Tensor self, Tensor x2, str hcom, int world_size, *, "
             "Tensor? bias=None, Tensor? x1_scale=None, Tensor? x2_scale=None, int gather_index=0, "
             "bool gather_output=True, int comm_turn=0, ScalarType? output_dtype=None, "
             "str? comm_mode=None) -> (Tensor, Tensor)")
             .does_not_emulate({"bias", "gather_index"})
             .composite()
             .in_torch_npu(
                 "Join the rows of all ranks. Return their matmul with ``x2``, and the rows."));

  define(m, declare<addend_to_scatter>("_mm_reduce_scatter_addend" + of_sharded)
                .follows("_all_gather_mm_rows")
                .device_call("aclnnMatmulReduceScatter")
                .does_not_emulate(kA2, {{"x2_scale", kI64}})
                .reported_as("npu_mm_reduce_scatter_base"));

  define(
      m,
      declare<mm_reduce_scatter>(
          "npu_mm_reduce_scatter_base(Tensor self, Tensor x2, str hcom, int world_size, *, "
          "str reduce_op='sum', Tensor? bias=None, Tensor? x1_scale=None, Tensor? x2_scale=None, "
          "int comm_turn=0, ScalarType? output_dtype=None, str? comm_mode=None) -> Tensor")
          .does_not_emulate({"reduce_op", "bias"})
          .composite()
          .in_torch_npu("Sum ``self @ x2`` over the ranks, and return this rank's run of rows."));

  define(m,
         declare<addend_to_reduce>(
             "_mm_all_reduce_addend(Tensor x1, Tensor x2, Tensor? bias, Tensor? x3) -> Tensor")
             .device_call("aclnnMatmulAllReduce")
             .accepts(products_with(Capability::kMatmulAllReduce), {{"x1", kF16 | kBF16},
                                                                    {"x2", same_as("x1")},
                                                                    {"bias", same_as("x1") | kNone},
                                                                    {"x3", same_as("x1") | kNone}})
             .advises_if_lacking(kInTwoCalls)
             .does_not_emulate(products_with(Capability::kMatmulAllReduce), {{"x2", kI8}})
             .reported_as("npu_mm_all_reduce_base"));

  define(
      m,
      declare<mm_all_reduce>(
          "npu_mm_all_reduce_base(Tensor x1, Tensor x2, str hcom, *, str reduce_op='sum', "
          "Tensor? bias=None, Tensor? antiquant_scale=None, Tensor? antiquant_offset=None, "
          "Tensor? x3=None, Tensor? dequant_scale=None, Tensor? pertoken_scale=None, "
          "Tensor? comm_quant_scale_1=None, Tensor? comm_quant_scale_2=None, "
          "int antiquant_group_size=0, int comm_turn=0, int[]? group_sizes=None, "
          "int? y_dtype=None, int? x1_dtype=None, int? x2_dtype=None, "
          "int? dequant_scale_dtype=None, int? pertoken_scale_dtype=None, int comm_quant_mode=0, "
          "str? comm_mode=None) -> Tensor")
          .does_not_emulate({"reduce_op", "antiquant_scale", "antiquant_offset", "dequant_scale",
                             "pertoken_scale", "comm_quant_scale_1", "comm_quant_scale_2",
                             "antiquant_group_size", "group_sizes", "y_dtype", "x1_dtype",
                             "x2_dtype", "dequant_scale_dtype", "pertoken_scale_dtype",
                             "comm_quant_mode", "comm_mode"})
          .composite()
          .in_torch_npu("Sum ``x1 @ x2 + bias + x3`` over the ranks."));
}

}  // namespace npu_emu

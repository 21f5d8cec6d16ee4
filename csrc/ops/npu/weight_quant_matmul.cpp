// npu_weight_quant_batchmatmul: aclnnWeightQuantBatchMatmulV2.
#include <algorithm>

#include "dispatch/declaration.h"
#include "kernels/dequantize.h"
#include "kernels/few_rows_matmul.h"
#include "ops/npu/matmuls.h"
#include "ops/npu/matrices.h"
#include "ops/npu/weight.h"
#include "ops/support/channels.h"
#include "ops/support/fractal_nz.h"

namespace npu_emu {
namespace {

// Rows of the weight that are dequantized at a time, where no group size decides it.
constexpr int64_t kSlab = 1024;

// [N], or [1, N].
bool is_row(const Tensor& tensor, const c10::SymInt& length) {
  return tensor.dim() == 1 ? has_shape(tensor, {length}) : has_shape(tensor, {1, length});
}

void check_scale(Call& call, const Tensor& scale, const c10::SymInt& depth,
                 const c10::SymInt& columns, int64_t group_size) {
  if (group_size == 0) {
    return call.require(is_row(scale, is_one(scale.sym_numel()) ? 1 : columns),
                        "antiquant_scale has shape ", scale.sym_sizes(),
                        ", expected [1], [1, 1], [", columns, "] or [1, ", columns,
                        "], or else an antiquant_group_size");
  }
  call.require(group_size > 0 && group_size % 32 == 0 && may_hold(depth.sym_gt(group_size)),
               "antiquant_group_size is ", group_size,
               ", expected 0, or a multiple of 32 below K, which is ", depth);
  check_shape(call, "antiquant_scale", scale, {(depth + group_size - 1) / group_size, columns});
}

// Dequantizes with the device's rounding in `dtype`, and returns float32.
Tensor dequantize(const Tensor& slab, const Tensor& scale, const OptionalTensor& offset,
                  Dtype dtype) {
  const bool transposed = is_transposed(slab);
  const Tensor codes = row_major(transposed ? slab.t() : slab);
  const ChannelParameters parameters(scale, offset, transposed ? 0 : 1);
  const Tensor values = allocate(codes.sym_sizes(), at::kFloat, at::kCPU);
  launch(kernels::DequantizeWeight{codes.const_data_ptr<int8_t>(), values.mutable_data_ptr<float>(),
                                   parameters.over(codes.sizes()), dtype},
         codes.numel());
  return transposed ? values.t() : values;
}

void multiply_in_registers(const Tensor& x, const Weight& weight, const Tensor& scale,
                           const OptionalTensor& offset, const OptionalTensor& bias,
                           int64_t group_size, const Tensor& out) {
  const int64_t columns = out.size(1);
  const auto per_column = [&](const Tensor& parameters) {
    return row_major(parameters.numel() == 1 ? parameters.expand({1, columns}) : parameters);
  };
  const Tensor inputs = allocate(x.sym_sizes(), at::kFloat, at::kCPU).copy_(x);
  const Weight codes = weight.with_consecutive_words();
  const Tensor scales = per_column(scale);
  const Tensor offsets = offset ? per_column(*offset) : Tensor();
  const std::vector<float> biases = spread_floats(bias, columns, 0);
  launch(
      kernels::FewRowsMatmul{x.scalar_type(), inputs.const_data_ptr<float>(), x.size(0),
                             codes.for_kernel(), target(out), biases.data(),
                             scales.const_data_ptr(), offset ? offsets.const_data_ptr() : nullptr,
                             group_size > 0 ? group_size : INT64_MAX},
      columns, Split{64, kMultipliesPerThread / std::max<int64_t>(x.numel(), 1)});
}

void multiply_by_slabs(const Tensor& x, const Tensor& weight, const Tensor& scale,
                       const OptionalTensor& offset, const OptionalTensor& bias, int64_t group_size,
                       const Tensor& out) {
  const Tensor inputs = x.to(at::kFloat);
  const Tensor sums = allocate(out.sym_sizes(), at::kFloat, at::kCPU);
  if (weight.size(0) == 0) sums.zero_();
  const int64_t step = group_size > 0 ? group_size : kSlab;
  for (int64_t k = 0; k < weight.size(0); k += step) {
    const auto of_slab = [&](const Tensor& all) { return group_size > 0 ? all[k / step] : all; };
    sums.addmm_(inputs.slice(1, k, k + step),
                dequantize(weight.slice(0, k, k + step), of_slab(scale),
                           offset ? of_slab(*offset) : offset, x.scalar_type()),
                /*beta=*/k == 0 ? 0 : 1);
  }
  out.copy_(bias ? sums.add_(*bias) : sums);
}

void check_stored_operand(Call& call, const char* name, const Tensor& operand) {
  if (!is_on_device(operand)) return;
  check_not_empty(call, name, operand);
  call.require(
      operand.is_contiguous() || operand.mT().is_contiguous(), name, " has shape ", operand.sizes(),
      " and strides ", operand.strides(),
      ", expected a contiguous matrix or the transposed view of one. Call .contiguous() on it");
}

Tensor npu_weight_quant_batchmatmul(Call& call, const Tensor& x, const Tensor& weight,
                                    const Tensor& scale, const OptionalTensor& offset,
                                    const OptionalTensor& bias, int64_t group_size) {
  check_rank(call, "x", x, 2, 6);
  check_rank(call, "weight", weight, 2, 6);
  call.require_on(kA2, x.dim() == 2 && weight.dim() == 2, "x has rank ", x.dim(),
                  " and weight has rank ", weight.dim(), ", expected 2");
  call.emulate_only_if(k310P, weight.dim() == 2, "a weight with batches is not emulated");
  const c10::SymInt depth = x.sym_size(-1);
  const Weight matrix(call, "weight", weight, depth);
  const c10::SymInt& columns = matrix.columns();
  check_extent(call, kA2, "weight", "K", depth);
  check_extent(call, kA2, "weight", "N", columns);
  check_stored_operand(call, "x", x);
  check_stored_operand(call, "weight", weight);
  if (is_fractal_nz(weight)) {
    require_of_fractal_nz(call, kA2, code_type(weight) == kInt4 || group_size == 0,
                          "an int8 weight in FRACTAL_NZ has an antiquant_group_size, expected "
                          "none. Leave it in format ND");
  }
  check_scale(call, scale, depth, columns, group_size);
  if (offset) check_shape(call, "antiquant_offset", *offset, scale.sym_sizes());
  if (bias)
    call.require(is_row(*bias, columns), "bias has shape ", bias->sym_sizes(), ", expected [",
                 columns, "] or [1, ", columns, "]");

  c10::SymDimVector shape(x.sym_sizes());
  shape.back() = columns;
  Tensor out = allocate(shape, x.scalar_type(), x.device());
  if (!call.computes(out)) return out;
  multiply_by_weight(x.flatten(0, -2), matrix, scale, offset, bias, group_size, out.flatten(0, -2));
  return out;
}

}  // namespace

void multiply_by_weight(const Tensor& x, const Weight& weight, const Tensor& scale,
                        const OptionalTensor& offset, const OptionalTensor& bias,
                        int64_t group_size, const Tensor& out) {
  if (x.size(0) <= kernels::FewRowsMatmul::kMaxRows &&
      group_size % kernels::FewRowsMatmul::kGroupStep == 0)
    return multiply_in_registers(x, weight, scale, offset, bias, group_size, out);
  multiply_by_slabs(x, weight.unpacked(), scale, offset, bias, group_size, out);
}

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<npu_weight_quant_batchmatmul>(
          "npu_weight_quant_batchmatmul(Tensor x, Tensor weight, Tensor antiquant_scale, "
          "Tensor? antiquant_offset=None, Tensor? quant_scale=None, Tensor? quant_offset=None, "
          "Tensor? bias=None, int antiquant_group_size=0, int inner_precise=0, "
          "int? weight_dtype=None) -> Tensor")
          .device_call("aclnnWeightQuantBatchMatmulV2")
          .accepts(kA2 | k310P, {{"x", kF16},
                                 {"weight", kI8},
                                 {"antiquant_scale", kF16},
                                 {"antiquant_offset", kNone | kF16},
                                 {"bias", kNone | kF16}})
          .accepts(kA2, {{"x", kF16},
                         {"weight", kI32},
                         {"antiquant_scale", kF16},
                         {"antiquant_offset", kNone | kF16},
                         {"bias", kNone | kF16}})
          .accepts(kA2, {{"x", kBF16},
                         {"weight", kI8 | kI32},
                         {"antiquant_scale", kBF16},
                         {"antiquant_offset", kNone | kBF16},
                         {"bias", kNone | kF32}})
          .advises_if_lacking(
              "Compute x @ ((weight + antiquant_offset) * antiquant_scale) in float16")
          .advises(kEveryProduct, "bias",
                   "Pass bias.half() with float16 x, and bias.float() with bfloat16 x")
          .does_not_emulate({"quant_scale", "quant_offset", "inner_precise", "weight_dtype"})
          .does_not_emulate(kA2 | k310P, {{"antiquant_scale", kI64}})
          .gradient(Gradient::kWarns)
          .in_torch_npu(
              "Return ``x @ ((weight + antiquant_offset) * antiquant_scale) + bias`` for an int8 "
              "weight, or on A2 a packed int4 one."));
}

}  // namespace npu_emu

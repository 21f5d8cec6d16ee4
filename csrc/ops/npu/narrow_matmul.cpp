#include "ops/npu/narrow_matmul.h"

#include "ops/npu/matrices.h"
#include "ops/npu/mx.h"
#include "ops/npu/packed_scale.h"

namespace npu_emu {
namespace {

constexpr int64_t kScaledBlock = 128;

// The scales cut to 10 mantissa bits, as the card holds them once they are packed.
Tensor as_if_packed(const Tensor& scale) {
  const Tensor given = row_major(scale);
  Tensor kept = allocate_like(given, at::kFloat);
  for (int64_t i = 0; i < given.numel(); ++i) {
    const PackedScale packed = given.scalar_type() == at::kLong
                                   ? PackedScale(given.const_data_ptr<int64_t>()[i])
                                   : PackedScale(given.const_data_ptr<float>()[i], 0, false);
    kept.mutable_data_ptr<float>()[i] = packed.scale();
  }
  return kept;
}

// A scale for each element of a matrix, from one for each block.
Tensor block_scale_of_each(const Tensor& scales, at::IntArrayRef shape) {
  const Tensor rows =
      scales.size(0) == shape[0] ? scales : scales.repeat_interleave(kScaledBlock, 0);
  return rows.narrow(0, 0, shape[0]).repeat_interleave(kScaledBlock, 1).narrow(1, 0, shape[1]);
}

// The scales change along K, so the operands are scaled before the matmul. Only float64 has the
// range for that.
Tensor product_of_scaled_operands(const ScaledMatrix& x, const ScaledMatrix& weight,
                                  Sharing sharing) {
  const Tensor left = x.values().to(at::kDouble);
  const Tensor right = weight.values().to(at::kDouble);
  if (sharing == Sharing::kMx) {
    left.mul_(mx_scale_of_each(x.scale.value(), left.size(1)));
    right.mul_(mx_scale_of_each(weight.scale.value().transpose(0, 1), left.size(1)).t());
  } else {
    left.mul_(block_scale_of_each(x.scale.value(), left.sizes()));
    right.mul_(block_scale_of_each(weight.scale.value(), right.sizes()));
  }
  return left.mm(right);
}

// The codes and their scale must both be transposed, or neither. A matrix that is expanded, empty,
// or a single row or column fits either way.
void check_transposed_alike(Call& call, const ScaledMatrix& operand) {
  const Tensor& scale = operand.scale.value();
  for (const Tensor& matrix : {operand.codes, scale}) {
    if (is_one(matrix.sym_size(0)) || is_one(matrix.sym_size(1)) ||
        matrix.sym_numel().maybe_as_int() == 0 || matrix.sym_stride(0).maybe_as_int() == 0 ||
        matrix.sym_stride(1).maybe_as_int() == 0)
      return;
  }
  const bool is_scale_transposed =
      TORCH_GUARD_OR_FALSE(scale.sym_stride(0).sym_lt(scale.sym_stride(1)));
  call.limit(kEveryProduct, is_transposed(operand.codes) == is_scale_transposed, "Input ",
             operand.name, " tensor and ", operand.name_of_scale,
             " tensor's transpose are not same",
             Fix{"Make both transposed views, or call .contiguous() on both."});
}

// A size of 0 is inferred from the shapes.
void check_group_sizes(Call& call, at::IntArrayRef given, at::IntArrayRef expected) {
  const auto fits = [](int64_t size, int64_t wanted) { return size == 0 || size == wanted; };
  call.require(given.empty() || std::ranges::equal(given, expected, fits), "group_sizes is ", given,
               ", expected ", expected);
}

void check_blockwise(Call& call, const ScaledMatrix& x1, const ScaledMatrix& x2,
                     at::IntArrayRef group_sizes) {
  call.emulate_only_if(kEveryProduct, x1.codes.dim() == 2 && x2.codes.dim() == 2,
                       "a batch with scales per block or in MX is not emulated");
  int64_t rows_together = 1;
  if (sharing_of(x1, x2) == Sharing::kMx) {
    check_group_sizes(call, group_sizes, {1, 1, kMxGroup});
  } else {
    const int64_t told = group_sizes.empty() ? 0 : group_sizes[0];
    const Tensor& scale = x1.scale.value();
    const bool has_fewer_rows = scale.dim() > 0 && !may_equal(scale.sym_size(0), x1.rows());
    if (told == kScaledBlock || (told == 0 && has_fewer_rows)) rows_together = kScaledBlock;
    check_group_sizes(call, group_sizes, {rows_together, kScaledBlock, kScaledBlock});
  }
  check_scales_along_depth(call, x1, x2, rows_together);
  check_transposed_alike(call, x1);
  check_transposed_alike(call, x2);
}

}  // namespace

bool ScaledMatrix::is_packed_along_rows() const {
  return kFloat4.contains(dtype) && is_transposed(codes);
}

c10::SymInt ScaledMatrix::rows() const {
  return codes.sym_size(-2) * (is_packed_along_rows() ? 2 : 1);
}

c10::SymInt ScaledMatrix::columns() const {
  return codes.sym_size(-1) * (is_packed_along_rows() ? 1 : codes_per_element(dtype));
}

Tensor ScaledMatrix::values() const {
  return is_transposed(codes) ? decoded(codes.mT(), dtype).mT() : decoded(codes, dtype);
}

ScaledMatrix ScaledMatrix::rows_of(const moe::Group& group) const {
  return {name, group.of(codes), dtype, name_of_scale, group.of(scale.value())};
}

ScaledMatrix ScaledMatrix::of_expert(int64_t expert) const {
  return {name, codes[expert], dtype, name_of_scale, scale.value()[expert]};
}

Sharing sharing_of(const ScaledMatrix& x, const ScaledMatrix& weight) {
  if (!x.scale) return Sharing::kStatic;
  if (weight.scale.value().element_size() == 1) return Sharing::kMx;
  return x.scale->dim() >= 2 ? Sharing::kPerBlock : Sharing::kPerToken;
}

void check_depths(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight) {
  call.emulate_only_if(kEveryProduct, !x.is_packed_along_rows(), "a transposed float4 ", x.name,
                       " is not emulated");
  const c10::SymInt depth = x.columns();
  const int64_t least = kFloat4.contains(x.dtype) ? 3 : 1;
  call.require(may_hold(depth.sym_ge(least)), x.name, " has K = ", depth, ", expected at least ",
               least);
  call.require(may_equal(weight.rows(), depth), weight.name, " has shape ",
               weight.codes.sym_sizes(), " and strides ", weight.codes.sym_strides(),
               ", expected [K, N] with K = ", depth,
               ". float4 is packed along the innermost stored axis");
}

void check_scales_along_depth(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight,
                              int64_t rows_together) {
  const bool is_mx = sharing_of(x, weight) == Sharing::kMx;
  const c10::SymInt runs = count_of_blocks(x.columns(), is_mx ? 2 * kMxGroup : kScaledBlock);
  c10::SymDimVector of_x{count_of_blocks(x.rows(), rows_together), runs};
  c10::SymDimVector of_weight(weight.codes.sym_sizes().slice(0, weight.codes.dim() - 2));
  of_weight.append({runs, count_of_blocks(weight.columns(), is_mx ? 1 : kScaledBlock)});
  if (is_mx) {
    of_x.push_back(2);
    of_weight.push_back(2);
  }
  check_shape(call, x.name_of_scale, x.scale.value(), of_x);
  check_shape(call, weight.name_of_scale, weight.scale.value(), of_weight);
}

void check_expert_operands(Call& call, const ScaledMatrix& x, const ScaledMatrix& weight) {
  check_rank(call, x.name, x.codes, 2, 2);
  check_rank(call, weight.name, weight.codes, 3, 3);
  check_depths(call, x, weight);
  const Tensor& of_x = x.scale.value();
  const Tensor& of_weight = weight.scale.value();
  const c10::SymInt experts = weight.codes.sym_size(0);
  const c10::SymDimVector per_column{experts, weight.columns()};
  if (of_weight.dim() > 2 || sharing_of(x, weight) == Sharing::kMx) {
    check_rank(call, x.name_of_scale, of_x, 2, 3);
    return check_scales_along_depth(call, x, weight);
  }
  const auto is_for_whole_tensor = [&](const Tensor& scale, c10::SymIntArrayRef usual) {
    return !has_shape(scale, usual) &&
           (is_one(scale.sym_numel()) || may_equal(scale.sym_numel(), experts));
  };
  call.emulate_only_if(
      kEveryProduct,
      !is_for_whole_tensor(of_x, {x.rows()}) && !is_for_whole_tensor(of_weight, per_column),
      "one scale for a whole tensor is not emulated");
  check_shape(call, x.name_of_scale, of_x, {x.rows()});
  check_shape(call, weight.name_of_scale, of_weight, per_column);
}

Tensor scaled_product(const ScaledMatrix& x, const ScaledMatrix& weight,
                      const OptionalTensor& bias) {
  const auto with_bias = [&](const Tensor& sums) {
    return bias ? sums.add_(bias->flatten()) : sums;
  };
  const Sharing sharing = sharing_of(x, weight);
  if (sharing == Sharing::kPerBlock || sharing == Sharing::kMx)
    return with_bias(product_of_scaled_operands(x, weight, sharing));
  const Tensor sums = x.values().matmul(weight.values());
  const Tensor& scale = weight.scale.value();
  if (sharing == Sharing::kStatic) return with_bias(sums).mul_(as_if_packed(scale));
  return with_bias(sums.mul_(scale).mul_(x.scale.value().unsqueeze(1)));
}

Tensor narrow_quant_matmul(Call& call, const ScaledMatrix& x1, const ScaledMatrix& x2,
                           const OptionalTensor& bias, at::IntArrayRef group_sizes, Dtype dtype) {
  check_depths(call, x1, x2);
  const c10::SymDimVector shape = product_shape(call, x1.codes, x2.codes, x2.columns());
  const Sharing sharing = sharing_of(x1, x2);
  if (sharing == Sharing::kPerBlock || sharing == Sharing::kMx) {
    check_blockwise(call, x1, x2, group_sizes);
  } else {
    check_group_sizes(call, group_sizes, {0, 0, 0});
    check_one_or_each(call, "scale", x2.scale.value(), shape.back());
    if (x1.scale) check_one_or_each(call, "pertoken_scale", *x1.scale, x1.rows());
  }
  call.require(!bias || sharing != Sharing::kPerBlock,
               "bias is given, expected None with scales per block");
  if (bias && !has_shape(*bias, {1, shape.back()}))
    check_shape(call, "bias", *bias, {shape.back()});
  Tensor out = allocate(shape, dtype, x1.codes.device());
  if (!call.computes(out)) return out;
  if (sharing != Sharing::kPerToken || bias ||
      x1.scale.value().numel() * x2.scale.value().numel() > 1)
    return out.copy_(scaled_product(x1, x2, bias));
  // The card folds two single scales into one static scale.
  ScaledMatrix left = x1;
  ScaledMatrix right = x2;
  right.scale = x2.scale.value().mul(std::exchange(left.scale, std::nullopt).value());
  return out.copy_(scaled_product(left, right, std::nullopt));
}

}  // namespace npu_emu

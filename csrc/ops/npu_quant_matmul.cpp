// npu_quant_matmul: aclnnQuantMatmulV5.
#include <algorithm>

#include "kernels/int8_matmul.h"
#include "ops/support/launch.h"
#include "ops/support/matrices.h"
#include "ops/support/memory.h"
#include "ops/support/packed_scale.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

void check_operand(const Call& call, const char* name, const Tensor& x) {
  check_rank(call, name, x, 2, 6);
  check_not_empty(call, name, x);
  check_extent(call, name, x, is_transposed(x) ? -2 : -1);
}

c10::SymDimVector product_shape(const Call& call, const Tensor& x1, const Tensor& x2) {
  c10::SymDimVector shape{x1.sym_size(-2), x2.sym_size(-1)};
  for (int64_t dim = -3; -dim <= std::max(x1.dim(), x2.dim()); --dim) {
    const c10::SymInt left = -dim <= x1.dim() ? x1.sym_size(dim) : 1;
    const c10::SymInt right = -dim <= x2.dim() ? x2.sym_size(dim) : 1;
    call.require(is_one(left) || is_one(right) || may_hold(left.sym_eq(right)), "x1 has shape ",
                 x1.sym_sizes(), " and x2 has shape ", x2.sym_sizes(),
                 ", expected batches that broadcast");
    shape.insert(shape.begin(), is_one(left) ? right : left);
  }
  return shape;
}

// The vectors of kernels::Int8Matmul. Each absent one is the identity of its operation.
struct Scaling {
  Scaling(const Tensor& scale, const OptionalTensor& offset, const OptionalTensor& pertoken_scale,
          const OptionalTensor& bias, const Tensor& out)
      : int_biases(out.size(-1)), row_scales(spread_floats(pertoken_scale, out.size(-2), 1)) {
    const int64_t columns = out.size(-1);
    const bool bias_is_integer = bias && bias->scalar_type() == at::kInt;
    if (bias_is_integer)
      std::copy_n(row_major(*bias).const_data_ptr<int32_t>(), columns, int_biases.begin());
    addends = spread_floats(bias_is_integer ? std::nullopt : bias, columns, -0.0F);
    scales = spread_floats(scale, columns, 1);

    // These outputs come from the unit that takes packed scales, so they lose mantissa bits.
    const bool to_int8 = out.scalar_type() == at::kChar;
    if (!to_int8 && (out.scalar_type() != at::kHalf || pertoken_scale)) return;
    const std::vector<float> offsets = spread_floats(offset, columns, 0);
    const Tensor given = row_major(scale);
    const int64_t* words =
        given.scalar_type() == at::kLong ? given.const_data_ptr<int64_t>() : nullptr;
    const int64_t step = given.numel() == 1 ? 0 : 1;
    for (int64_t i = 0; i < columns; ++i) {
      const PackedScale packed = words != nullptr ? PackedScale(words[i * step])
                                                  : PackedScale(scales[i], offsets[i], false);
      scales[i] = packed.scale();
      if (to_int8) addends[i] = packed.offset();
    }
  }

  std::vector<int32_t> int_biases;
  std::vector<float> row_scales;
  std::vector<float> scales;
  std::vector<float> addends;
};

kernels::ByteMatrix byte_matrix(const Tensor& matrix) {
  return {matrix.const_data_ptr<int8_t>(), matrix.size(0), matrix.size(1), matrix.stride(0),
          matrix.stride(1)};
}

// The operands have out's rank, with batch dimensions of its size or 1.
void multiply(const Tensor& x1, const Tensor& x2, const Tensor& out, const Scaling& scaling) {
  const int64_t depth = x2.size(-2);
  const int64_t columns = x2.size(-1);
  if (x2.numel() != depth * columns) {
    for (int64_t i = 0; i < out.size(0); ++i)
      multiply(x1[i % x1.size(0)], x2[i % x2.size(0)], out[i], scaling);
    return;
  }
  // One weight serves all the remaining batches, so they are just more rows.
  const Tensor left = row_major(x1).view({-1, depth});
  const Tensor right = x2.reshape({depth, columns}).resolve_neg();
  constexpr int64_t kProductsPerThread = 1 << 20;
  launch(kernels::Int8Matmul{byte_matrix(left), byte_matrix(right), target(out),
                             scaling.int_biases.data(), scaling.scales.data(),
                             scaling.addends.data(), scaling.row_scales.data(), out.size(-2)},
         columns, Split{32, kProductsPerThread / left.numel()});
}

Tensor with_rank(Tensor tensor, int64_t rank) {
  while (tensor.dim() < rank) tensor = tensor.unsqueeze(0);
  return tensor;
}

Tensor npu_quant_matmul(const Tensor& x1, const Tensor& x2, const Tensor& scale,
                        const OptionalTensor& offset, const OptionalTensor& pertoken_scale,
                        const OptionalTensor& bias, Dtype output_dtype) {
  check_dense({{"x1", x1},
               {"x2", x2},
               {"scale", scale},
               {"offset", offset},
               {"pertoken_scale", pertoken_scale},
               {"bias", bias}});
  const Call call("npu_quant_matmul");
  call.check_dtypes({x1.scalar_type(), x2.scalar_type(), output_dtype, scale.scalar_type(),
                     dtype_of(pertoken_scale), dtype_of(bias), dtype_of(offset)});
  check_operand(call, "x1", x1);
  check_operand(call, "x2", x2);
  check_inner_sizes(call, "x1", x1, "x2", x2);
  const c10::SymDimVector shape = product_shape(call, x1, x2);
  check_one_or(call, "scale", scale, shape.back());
  if (offset) check_one_or(call, "offset", *offset, shape.back());
  if (bias) check_shape(call, "bias", *bias, {shape.back()});
  if (pertoken_scale) check_shape(call, "pertoken_scale", *pertoken_scale, {x1.sym_size(-2)});
  TORCH_CHECK_NOT_IMPLEMENTED(
      may_hold(x1.sym_size(-1).sym_le(kernels::Int8Matmul::kMaxDepth)), "npu_quant_matmul: K is ",
      x1.sym_size(-1), ", at which the int32 accumulator can overflow; that is not emulated");

  Tensor out = allocate(shape, output_dtype, x1.device());
  if (!has_values(out)) return out;
  multiply(with_rank(x1, out.dim()), with_rank(x2, out.dim()), out,
           Scaling(scale, offset, pertoken_scale, bias, out));
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "_npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, Tensor? offset, "
           "Tensor? pertoken_scale, Tensor? bias, ScalarType output_dtype) -> Tensor")
      .kernel<npu_quant_matmul>()
      .with_missing_gradient();
}

}  // namespace npu_emu

// Private operators that stored programs call. Each stands for a function of torch_npu.
#include "dispatch/declaration.h"

namespace npu_emu {
namespace {

Tensor anti_quant(const Tensor& x, const Tensor& scale, const OptionalTensor& offset, Dtype dtype) {
  static const Operator function("npu_anti_quant");
  return function.call(x, scale, offset, dtype);
}

TensorPair dynamic_quant(const Tensor& input, const OptionalTensor& smooth, Dtype dtype,
                         bool int4) {
  static const Operator function("npu_dynamic_quant");
  return function.call<TensorPair>(input, smooth, /*group_index=*/std::nullopt,
                                   int4 ? kInt4 : dtype);
}

Tensor trans_quant_param(const Tensor& scale, const OptionalTensor& offset, int64_t round_mode) {
  static const Operator function("npu_trans_quant_param");
  return function.call(scale, offset, round_mode);
}

Tensor quant_matmul(const Tensor& x1, const Tensor& x2, const Tensor& scale,
                    const OptionalTensor& offset, const OptionalTensor& pertoken_scale,
                    const OptionalTensor& bias, Dtype dtype) {
  static const Operator function("npu_quant_matmul");
  return function.call(x1, x2, scale, offset, pertoken_scale, bias, dtype);
}

Tensor weight_quant_matmul(const Tensor& x, const Tensor& weight, const Tensor& scale,
                           const OptionalTensor& offset, const OptionalTensor& bias,
                           int64_t group_size) {
  static const Operator function("npu_weight_quant_batchmatmul");
  return function.call(x, weight, scale, offset, /*quant_scale=*/std::nullopt,
                       /*quant_offset=*/std::nullopt, bias, group_size);
}

Tensor format_cast(const Tensor& input, int64_t acl_format) {
  static const Operator function("npu_format_cast");
  return function.call(input, acl_format);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<anti_quant>(
          "_npu_anti_quant(Tensor x, Tensor scale, Tensor? offset, ScalarType dst_dtype) -> Tensor")
          .composite());

  define(m, declare<dynamic_quant>("_npu_dynamic_quant(Tensor input, Tensor? smooth_scales, "
                                   "ScalarType dst_type, bool int4) -> (Tensor, Tensor)")
                .composite());

  define(m, declare<trans_quant_param>(
                "_npu_trans_quant_param(Tensor scale, Tensor? offset, int round_mode) -> Tensor")
                .composite());

  define(m, declare<quant_matmul>(
                "_npu_quant_matmul(Tensor x1, Tensor x2, Tensor scale, Tensor? offset, "
                "Tensor? pertoken_scale, Tensor? bias, ScalarType output_dtype) -> Tensor")
                .composite());

  define(m, declare<weight_quant_matmul>(
                "_npu_weight_quant_batchmatmul(Tensor x, Tensor weight, Tensor antiquant_scale, "
                "Tensor? antiquant_offset, Tensor? bias, int antiquant_group_size) -> Tensor")
                .composite());

  define(
      m,
      declare<format_cast>("_npu_format_cast(Tensor input, int acl_format) -> Tensor").composite());
}

}  // namespace npu_emu

// npu_anti_quant: aclnnAscendAntiQuant.
#include "kernels/dequantize.h"
#include "ops/support/channels.h"
#include "ops/support/int4.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

Tensor npu_anti_quant(const Tensor& x, const Tensor& scale, const OptionalTensor& offset,
                      Dtype dst_dtype) {
  check_dense({{"x", x}, {"scale", scale}, {"offset", offset}});
  const Call call("npu_anti_quant");
  call.check_dtypes({x.scalar_type(), scale.scalar_type(), dtype_of(offset), dst_dtype});
  check_rank(call, "x", x, 1);
  c10::SymDimVector shape(x.sym_sizes());
  if (code_type(x) == kInt4) {
    call.require(shape.back().maybe_as_int().value_or(0) <= INT64_MAX / kInt4PerWord,
                 "x has shape ", x.sym_sizes(), ", which overflows when it is unpacked");
    shape.back() *= kInt4PerWord;
  }
  check_one_or(call, "scale", scale, shape.back());
  if (offset) check_shape(call, "offset", *offset, scale.sym_sizes());

  Tensor out = allocate(shape, dst_dtype, x.device());
  if (!has_values(out)) return out;
  const auto parameters = ChannelParameters(scale, offset, -1).with_negated_zero_points();
  const Tensor codes = row_major(x);
  launch(
      kernels::Dequantize{
          {codes.const_data_ptr(), code_type(codes)}, target(out), parameters.over(out.sizes())},
      out.numel());
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(
      library,
      "_npu_anti_quant(Tensor x, Tensor scale, Tensor? offset, ScalarType dst_dtype) -> Tensor")
      .kernel<npu_anti_quant>()
      .with_missing_gradient();
}

}  // namespace npu_emu

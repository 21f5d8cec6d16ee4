#include "ops/support/codes.h"

#include "kernels/dequantize.h"
#include "kernels/quantize.h"
#include "ops/support/channels.h"

namespace npu_emu {

Tensor allocate_codes(Call& call, const char* name, const Tensor& input, Dtype codes) {
  c10::SymDimVector shape(input.sym_sizes());
  if (const int64_t together = codes_per_element(codes); together > 1) {
    call.require(!shape.empty() && may_divide(together, shape.back()), name, " has shape ",
                 input.sym_sizes(),
                 codes == kInt4 ? ", expected a last dimension that divides by 8 for packed int4"
                                : ", expected an even last dimension for packed float4");
    shape.back() /= together;
  }
  return allocate(shape, carrier_of(codes), input.device());
}

c10::SymInt unpacked_size(Call& call, const c10::SymInt& elements, Dtype codes) {
  const int64_t together = codes_per_element(codes);
  call.limit(kEveryProduct, elements.maybe_as_int().value_or(0) <= INT64_MAX / together, elements,
             " packed elements overflow when they are unpacked");
  return elements * together;
}

c10::SymDimVector unpacked_shape(Call& call, const Tensor& carrier, Dtype codes) {
  c10::SymDimVector shape(carrier.sym_sizes());
  if (codes_per_element(codes) == 1) return shape;
  call.emulate_only_if(kEveryProduct, !shape.empty(), "x is 0-D packed ",
                       codes == kInt4 ? "int4" : "float4", ", which is not emulated");
  shape.back() = unpacked_size(call, shape.back(), codes);
  return shape;
}

Tensor decoded(const Tensor& carrier, Dtype codes, Dtype dtype) {
  const Tensor bytes = row_major(carrier.view(at::kByte));
  if (kE8M0.contains(codes)) return bytes.view(codes).to(dtype);
  c10::SymDimVector shape(bytes.sym_sizes());
  if (!shape.empty()) shape.back() *= codes_per_element(codes);
  Tensor values = allocate(shape, dtype, at::kCPU);
  if (values.numel() == 0) return values;
  const ChannelParameters unchanged(1, 0);
  launch(
      kernels::Dequantize{
          {bytes.const_data_ptr(), codes}, target(values), unchanged.over(values.sizes())},
      values.numel());
  return values;
}

void cast_to_narrow_float(const Tensor& values, Dtype codes, const Tensor& carrier) {
  const Tensor x = row_major(values);
  launch(kernels::CastToNarrowFloat{source(x), target(carrier, codes)}, x.numel());
}

}  // namespace npu_emu

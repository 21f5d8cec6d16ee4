// npu_dtype_cast: aclnnCast, which also reaches the floats that torch lacks.
#include "dispatch/declaration.h"
#include "ops/support/codes.h"

namespace npu_emu {
namespace {

Tensor narrow_cast(Call& call, const Tensor& self, Dtype dtype, std::optional<Dtype> input_dtype) {
  check_rank(call, "self", self, 0);
  const Dtype held = carried_dtype(self.scalar_type(), input_dtype);
  TORCH_CHECK(is_narrow_float(held) || is_narrow_float(dtype),
              "npu_emu: self or dtype must be a float of 8 or 4 bits");
  if (is_narrow_float(dtype)) {
    Tensor codes = allocate_codes(call, "self", self, dtype);
    if (call.computes(codes)) cast_to_narrow_float(self, dtype, codes);
    return codes;
  }
  const c10::SymDimVector shape = unpacked_shape(call, self, held);
  call.conclude();
  return self.is_meta() ? allocate(shape, dtype, at::kMeta) : decoded(self, held, dtype);
}

Tensor npu_dtype_cast(Call& call, const Tensor& self, Dtype dtype,
                      std::optional<Dtype> input_dtype) {
  static const Operator cast("_npu_dtype_cast");
  const Dtype held = carried_dtype(self.scalar_type(), input_dtype);
  call.emulate_only_if(kEveryProduct, dtype != kInt4 && input_dtype.value_or(held) == held,
                       "int4, or an input_dtype that self cannot hold, is not emulated");
  if (held != dtype && (is_narrow_float(held) || is_narrow_float(dtype))) {
    call.conclude();
    return cast.call(self, number_of(dtype), number_of(input_dtype));
  }
  // A tensor on the device passes here, since the device judges `self.to` below.
  call.require_on(products_without(Capability::kBFloat16),
                  self.is_privateuseone() || (held == at::kBFloat16) == (dtype == at::kBFloat16),
                  "self or dtype is bfloat16, expected another dtype", Fix{"Use float16."});
  call.conclude();
  return held == dtype ? self : self.to(dtype);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  constexpr Dtypes kOf8Bits = kFloat8 | kHif8;
  define(m, declare<narrow_cast>(
                "_npu_dtype_cast(Tensor self, ScalarType dtype, ScalarType? input_dtype) -> Tensor")
                .device_call("aclnnCast")
                .accepts(kEveryProduct, {{"self", kFloats}, {"dtype", kFloats}})
                .bfloat16_only_on_cards_that_have_it()
                .accepts(k950, {{"self", kFloats}, {"dtype", kOf8Bits | kFloat4}})
                .accepts(k950, {{"self", kOf8Bits | kFloat4}, {"dtype", kFloats}})
                .carries("self", "input_dtype")
                .lists_every_dtype()
                .does_not_emulate(k950, {{"self", kOf8Bits}, {"dtype", kFloat4}})
                .does_not_emulate(k950, {{"self", kFloat4}, {"dtype", kOf8Bits}})
                .does_not_emulate_gradient()
                .reported_as("npu_dtype_cast"));

  define(
      m,
      declare<npu_dtype_cast>(
          "npu_dtype_cast(Tensor self, ScalarType dtype, ScalarType? input_dtype=None) -> Tensor")
          .device_call("aclnnCast")
          .takes_narrow_floats()
          .composite()
          .in_torch_npu(
              "Return ``self.to(dtype)``. On 950 it also casts between floats and float8, "
              "hifloat8 or float4.\n\n"
              "``input_dtype`` says what a uint8 ``self`` holds."));
}

}  // namespace npu_emu

// dequantize: our own inverse of quantize, on every product.
#include "kernels/dequantize.h"

#include "ops/support/channels.h"
#include "ops/support/gradients.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

Tensor dequantize(const Tensor& q, const Tensor& scales, const OptionalTensor& zero_points,
                  int64_t axis, Dtype dtype) {
  check_dense({{"q", q}, {"scales", scales}, {"zero_points", zero_points}});
  const Call call("dequantize");
  call.check_dtypes({q.scalar_type(), scales.scalar_type(), dtype_of(zero_points), dtype});
  check_channels(call, "q", q, scales, zero_points, axis);
  Tensor out = allocate(q.sym_sizes(), dtype, q.device());
  if (has_values(out))
    launch_over_channels<kernels::Dequantize>(q, out, {scales, zero_points, axis});
  return out;
}

Tensor dequantize_autograd(const Tensor& q, const Tensor& scales, const OptionalTensor& zero_points,
                           int64_t axis, Dtype dtype) {
  refuse_parameter_gradients("dequantize", scales, zero_points);
  return call_below_autograd<dequantize>("npu_emu::dequantize", q, scales, zero_points, axis,
                                         dtype);
}

}  // namespace

// A schema spells a default dtype by its number: 6 is float32.
TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "dequantize(Tensor q, Tensor scales, Tensor? zero_points=None, int axis=1, "
           "ScalarType dtype=6) -> Tensor")
      .kernel<dequantize>()
      .autograd<dequantize_autograd>();
}

}  // namespace npu_emu

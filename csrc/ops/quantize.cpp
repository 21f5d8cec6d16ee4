// quantize and quantize_per_channel: aclnnQuantize.
#include "ops/quantize.h"

#include "kernels/quantize.h"
#include "ops/support/channels.h"
#include "ops/support/gradients.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

void compute(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points, int64_t axis,
             const Tensor& out) {
  if (!has_values(out)) return;
  write_into(out, {x}, [&](const Tensor& codes) {
    launch_over_channels<kernels::Quantize>(x, codes, {scales, zero_points, axis},
                                            kernels::Rule::kAscend);
  });
}

Tensor quantize(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points,
                Dtype dtype, int64_t axis) {
  check_dense({{"x", x}, {"scales", scales}, {"zero_points", zero_points}});
  check_quantize(Call("quantize"), x, scales, zero_points, dtype, axis);
  Tensor out = allocate(x.sym_sizes(), plain_integer(dtype), x.device());
  compute(x, scales, zero_points, axis, out);
  return out;
}

Tensor& quantize_out(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points,
                     Dtype dtype, int64_t axis, Tensor& out) {
  return overwrite(out, [&] {
    dispatched<quantize_into>("npu_emu::_quantize_into")
        .call(x, scales, zero_points, dtype, axis, out);
  });
}

OptionalTensor narrow_zero_points(const OptionalTensor& zero_points) {
  if (!zero_points || zero_points->scalar_type() != at::kLong) return zero_points;
  Tensor narrowed = zero_points->to(at::kInt);
  Call("quantize_per_channel")
      .require(narrowed.is_meta() || narrowed.to(at::kLong).equal(*zero_points),
               "zero_points has a value outside int32, expected all to fit it");
  return narrowed;
}

Tensor quantize_per_channel(const Tensor& x, const Tensor& scales,
                            const OptionalTensor& zero_points, int64_t axis, Dtype dtype) {
  check_dense({{"x", x}, {"scales", scales}, {"zero_points", zero_points}});
  return quantize(x, scales.scalar_type() == at::kDouble ? scales.to(at::kFloat) : scales,
                  narrow_zero_points(zero_points), dtype, axis);
}

}  // namespace

void check_quantize(const Call& call, const Tensor& x, const Tensor& scales,
                    const OptionalTensor& zero_points, Dtype dtype, int64_t axis) {
  call.check_dtypes(
      {x.scalar_type(), scales.scalar_type(), dtype_of(zero_points), plain_integer(dtype)});
  check_channels(call, "x", x, scales, zero_points, axis);
}

void quantize_into(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points,
                   Dtype dtype, int64_t axis, Tensor& out) {
  check_dense({{"out", out}, {"x", x}, {"scales", scales}, {"zero_points", zero_points}});
  const Call call("quantize");
  check_quantize(call, x, scales, zero_points, dtype, axis);
  if (out.scalar_type() != plain_integer(dtype)) {
    call.refuse(c10::str("out has dtype ", device_name(out.scalar_type()), ", expected ",
                         device_name(plain_integer(dtype)), ", as given in dtype."));
  }
  check_out(call, out, x.sym_sizes());
  compute(x, scales, zero_points, axis, out);
}

// A schema spells a default dtype by its number: 1 is int8.
TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "quantize(Tensor x, Tensor scales, Tensor? zero_points=None, ScalarType dtype=1, "
           "int axis=1) -> Tensor")
      .kernel<quantize>()
      .without_gradient();
  Operator(library,
           "quantize.out(Tensor x, Tensor scales, Tensor? zero_points=None, ScalarType dtype=1, "
           "int axis=1, *, Tensor(a!) out) -> Tensor(a!)")
      .composite<quantize_out>();
  Operator(library,
           "_quantize_into(Tensor x, Tensor scales, Tensor? zero_points, ScalarType dtype, "
           "int axis, Tensor(a!) out) -> ()")
      .kernel<quantize_into>()
      .mutating()
      .without_gradient();
  Operator(library,
           "quantize_per_channel(Tensor x, Tensor scales, Tensor? zero_points, int axis, "
           "ScalarType dtype) -> Tensor")
      .kernel<quantize_per_channel>()
      .without_gradient();
}

}  // namespace npu_emu

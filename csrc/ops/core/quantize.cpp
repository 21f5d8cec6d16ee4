// aclnnQuantize, and our own dequantize and fake_quantize, which let training see its rounding. A
// schema spells a default dtype by its number: 1 is int8, and 6 is float32.
#include "kernels/quantize.h"

#include <cstring>

#include "dispatch/gradients.h"
#include "dispatch/in_place.h"
#include "kernels/apply_mask.h"
#include "kernels/dequantize.h"
#include "kernels/fake_quantize.h"
#include "ops/core/library.h"
#include "ops/support/channels.h"
#include "ops/support/codes.h"
#include "ops/support/masks.h"

namespace npu_emu {
namespace {

void write_codes(const Tensor& x, const ChannelParameters& parameters, const Tensor& codes) {
  launch_over_channels<kernels::Quantize>(x, codes, parameters, kernels::Rounding::kAscend);
}

void quantize_into(Call& call, const Tensor& x, const Tensor& scales,
                   const OptionalTensor& zero_points, Dtype dtype, int64_t axis,
                   const Tensor& out) {
  check_channels(call, "x", x, scales, zero_points, axis);
  if (out.scalar_type() != dtype) {
    call.require(false, "out has dtype ", device_name(out.scalar_type()), ", expected ",
                 device_name(dtype), ", as given in dtype");
  }
  check_out(call, out, x.sym_sizes());
  if (!call.computes(out)) return;
  const ChannelParameters parameters(scales, zero_points, axis, -0.0F);
  write_into(out, {x}, [&](const Tensor& codes) { write_codes(x, parameters, codes); });
}

const Operator kQuantizeInto("_quantize_into");

Tensor quantize_out(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points,
                    Dtype dtype, int64_t axis, const Tensor& out) {
  return overwrite(out, [&](const Tensor& codes) {
    kQuantizeInto.call<void>(x, scales, zero_points, dtype, axis, codes);
  });
}

Tensor dequantize(Call& call, const Tensor& q, const Tensor& scales,
                  const OptionalTensor& zero_points, int64_t axis, Dtype dtype) {
  check_channels(call, "q", q, scales, zero_points, axis);
  Tensor out = allocate(q.sym_sizes(), dtype, q.device());
  if (call.computes(out)) {
    launch_over_channels<kernels::Dequantize>(q, out, {scales, zero_points, axis});
  }
  return out;
}

// The second result, made only if `WithMask`, marks the elements that pass a gradient.
template <bool WithMask>
TensorPair round_trip(Call& call, const Tensor& x, const Tensor& scales,
                      const OptionalTensor& zero_points, Dtype dtype, int64_t axis) {
  check_channels(call, "x", x, scales, zero_points, axis);
  Tensor out = allocate(x.sym_sizes(), x.scalar_type(), x.device());
  Tensor mask = WithMask ? allocate({mask_bytes(x.sym_numel())}, at::kByte, x.device()) : Tensor();
  if (call.computes(out)) {
    uint8_t* bits = WithMask ? mask.mutable_data_ptr<uint8_t>() : nullptr;
    if (WithMask) std::memset(bits + mask.numel() - kMaskAlignment, 0, kMaskAlignment);
    const auto [lowest, highest] = code_range(dtype);
    launch_over_channels<kernels::FakeQuantize>(x, out, {scales, zero_points, axis}, lowest,
                                                highest, bits);
  }
  return {out, mask};
}

const Operator kFakeQuantizeWithMask("_fake_quantize_with_mask");

Tensor fake_quantize(Call& call, const Tensor& x, const Tensor& scales,
                     const OptionalTensor& zero_points, Dtype dtype, int64_t axis) {
  return std::get<0>(round_trip<false>(call, x, scales, zero_points, dtype, axis));
}

Tensor straight_through(const Tensor& x, const Tensor& scales, const OptionalTensor& zero_points,
                        Dtype dtype, int64_t axis) {
  const auto [out, mask] =
      kFakeQuantizeWithMask.call<TensorPair>(x, scales, zero_points, dtype, axis);
  return with_gradient(x, out, "npu_emu::_keep_where", {mask});
}

// No product restricts this: it is part of our gradient, not an operator of the device.
Tensor keep_where(Call& call, const Tensor& gradient, const Tensor& mask) {
  TORCH_CHECK(is_kernel_float(gradient.scalar_type()) && mask.scalar_type() == at::kByte &&
                  has_shape(mask, {mask_bytes(gradient.sym_numel())}),
              "fake_quantize: the gradient does not match the mask that forward saved");
  Tensor out = allocate(gradient.sym_sizes(), gradient.scalar_type(), gradient.device());
  if (call.computes(out)) {
    const Tensor input = row_major(gradient);
    const Tensor bits = row_major(mask);
    launch(kernels::ApplyMask{source(input), bits.const_data_ptr<uint8_t>(), 1, target(out)},
           out.numel());
  }
  return out;
}

}  // namespace

Tensor quantize(Call& call, const Tensor& x, const Tensor& scales,
                const OptionalTensor& zero_points, Dtype dtype, int64_t axis) {
  check_channels(call, "x", x, scales, zero_points, axis);
  Tensor out = allocate_codes(call, "x", x, dtype);
  if (call.computes(out))
    write_codes(x, {scales, zero_points, axis, -0.0F}, dtype == kHiFloat8 ? out.view(dtype) : out);
  return out;
}

Tensor quantize_per_channel(Call& call, const Tensor& x, const Tensor& scales,
                            const OptionalTensor& zero_points, int64_t axis, Dtype dtype) {
  if (zero_points && zero_points->scalar_type() == at::kLong && !zero_points->is_meta()) {
    call.limit(kEveryProduct, zero_points->to(at::kInt).to(at::kLong).equal(*zero_points),
               "zero_points has a value outside int32, expected all to fit it");
  }
  return quantize(call, x, scales, zero_points, dtype, axis);
}

void define_rest_of_quantize(torch::Library& m) {
  define(m, declare<quantize_into>("_quantize_into(Tensor x, Tensor scales, Tensor? zero_points, "
                                   "ScalarType dtype, int axis, Tensor(a!) out) -> ()")
                .follows("quantize")
                .reported_as("quantize")
                .gradient(Gradient::kNone));

  define(m,
         declare<quantize_out>(
             "quantize.out(Tensor x, Tensor scales, Tensor? zero_points=None, ScalarType dtype=1, "
             "int axis=1, *, Tensor(a!) out) -> Tensor(a!)")
             .composite());

  // npu_quantize reaches hifloat8 through this, since no torch.dtype names it.
  define(m, declare<quantize>("_quantize_to_numbered(Tensor x, Tensor scales, Tensor? zero_points, "
                              "ScalarType dtype, int axis) -> Tensor")
                .follows("quantize")
                .takes_narrow_floats()
                .reported_as("quantize")
                .gradient(Gradient::kNone));

  define(m, declare<dequantize>("dequantize(Tensor q, Tensor scales, Tensor? zero_points=None, "
                                "int axis=1, ScalarType dtype=6) -> Tensor")
                .accepts(kEveryProduct, {{"q", kCodes | kFloat8},
                                         {"scales", kFloats},
                                         {"zero_points", kNone | kCodes | kF32 | kBF16},
                                         {"dtype", kFloats}})
                .gradient(Gradient::kForbidden));

  define(m, declare<round_trip<true>>(
                "_fake_quantize_with_mask(Tensor x, Tensor scales, Tensor? zero_points, "
                "ScalarType dtype, int axis) -> (Tensor, Tensor)")
                .follows("quantize")
                .does_not_emulate(k950, {{"dtype", kFloat8 | kHif8}})
                .reported_as("fake_quantize")
                .gradient(Gradient::kNone));

  define(m,
         declare<fake_quantize>("fake_quantize(Tensor x, Tensor scales, Tensor? zero_points=None, "
                                "ScalarType dtype=1, int axis=1) -> Tensor")
             .follows("quantize")
             .does_not_emulate(k950, {{"dtype", kFloat8 | kHif8}})
             .differentiated_by<straight_through>());

  define(m, declare<keep_where>("_keep_where(Tensor gradient, Tensor mask) -> Tensor")
                .gradient(Gradient::kSameOperator));

  define(m, declare<channel_peaks>("_channel_peaks(Tensor x, int? axis) -> Tensor").composite());
}

}  // namespace npu_emu

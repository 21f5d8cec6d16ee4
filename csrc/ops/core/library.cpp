// The heart of npu_emu: torch.ops.npu_emu.quantize_per_channel, dropout_do_mask and fill_.
//
// Each declaration gives an operator's schema, its body, and the dtypes that each product accepts.
// The bodies are in the files beside this one. Each launches a vectorized kernel of csrc/kernels/.
// The other families of operators add themselves with TORCH_LIBRARY_FRAGMENT.
#include "ops/core/library.h"

namespace npu_emu {
namespace {

constexpr Dtypes kFillable =
    kF32 | kF16 | kI8 | kU8 | kI32 | kI64 |
    Dtypes{Dtype::Double, Dtype::Short, Dtype::Bool, Dtype::ComplexFloat, Dtype::ComplexDouble};

}  // namespace

TORCH_LIBRARY(npu_emu, m) {
  // Kernel: kernels/quantize.cpp. A schema spells a default dtype by its number, and 1 is int8.
  define(
      m,
      declare<quantize>(
          "quantize(Tensor x, Tensor scales, Tensor? zero_points=None, ScalarType dtype=1, "
          "int axis=1) -> Tensor")
          .device_call("aclnnQuantize")
          .accepts(kA2, {{"x", kFloats},
                         {"scales", kF32 | kF16},
                         {"zero_points", kNone | kCodes},
                         {"dtype", kCodes}})
          .accepts(
              kA2,
              {{"x", kBF16}, {"scales", kBF16}, {"zero_points", kNone | kBF16}, {"dtype", kCodes}})
          .accepts(
              k310P,
              {{"x", kF16}, {"scales", kF16}, {"zero_points", kNone | kCodes}, {"dtype", kCodes}})
          .accepts(k950, {{"x", kFloats},
                          {"scales", kF32 | kF16},
                          {"zero_points", kNone | kCodes | kF32},
                          {"dtype", kCodes | kFloat8 | kHif8}})
          .accepts(k950, {{"x", kBF16},
                          {"scales", kBF16},
                          {"zero_points", kNone | kBF16},
                          {"dtype", kFloat8 | kHif8}})
          .advises_if_lacking("Compute (x / scales + zero_points).round(), clamp it and cast it")
          .reads("dtype", kQuantizedNames)
          .gradient(Gradient::kNone));

  // torch's observers give float64 scales and int64 zero points, so judge them as float32 and
  // int32.
  define(m, declare<quantize_per_channel>(
                "quantize_per_channel(Tensor x, Tensor scales, Tensor? zero_points, int axis, "
                "ScalarType dtype) -> Tensor")
                .follows("quantize")
                .reads("scales", Alias{at::kDouble, at::kFloat})
                .reads("zero_points", Alias{at::kLong, at::kInt})
                .gradient(Gradient::kNone));

  // Kernel: kernels/apply_mask.cpp. The rule for `out` serves the out= form, which follows these
  // rules.
  define(m,
         declare<dropout_do_mask>("dropout_do_mask(Tensor self, Tensor mask, float prob) -> Tensor")
             .device_call("aclnnDropoutDoMask")
             .accepts(kA2, {{"self", kFloats}, {"mask", kU8}, {"out", kNone | kFloats}})
             .accepts(k910, {{"self", kF32 | kF16}, {"mask", kU8}, {"out", kNone | kF32 | kF16}})
             .advises_if_lacking(kCallEval)
             .advises(kEveryProduct, "mask", kUsePackMask)
             .gradient(Gradient::kSameOperator));

  // Kernel: kernels/fill.cpp. fill_ calls the two private operators, which hold its rules: see Note
  // [Mutating operators] in dispatch/declaration.h.
  define(m, declare<route_fill_tensor>("fill_.Tensor(Tensor(a!) self, Tensor value) -> Tensor(a!)")
                .composite());
  define(m, declare<route_fill_scalar>("fill_.Scalar(Tensor(a!) self, Scalar value) -> Tensor(a!)")
                .composite());
  define(m, declare<fill_with_tensor>("_fill_with_tensor(Tensor(a!) target, Tensor value) -> ()")
                .device_call("aclnnInplaceFillTensor")
                .accepts(kA2, {{"self", kFillable | kBF16}, {"value", kNone | kFillable | kBF16}})
                .accepts(kA2, {{"self", kWideUnsigned}})
                .accepts(k310P | k910, {{"self", kFillable}, {"value", kNone | kFillable}})
                .advises(kA2, "value", "A number fills every dtype: pass value.item()")
                .renames("self", "target")
                .reported_as("fill_")
                .gradient(Gradient::kNone));
  define(m, declare<fill_with_scalar>("_fill_with_scalar(Tensor(a!) target, Scalar value) -> ()")
                .follows("_fill_with_tensor")
                .device_call("aclnnInplaceFillScalar")
                .renames("self", "target")
                .reported_as("fill_")
                .gradient(Gradient::kNone));

  define_rest_of_quantize(m);
  define_rest_of_dropout(m);
}

}  // namespace npu_emu

// npu_quantize with div_mode=False: aclnnAscendQuantV3.
#include "kernels/quantize.h"
#include "ops/support/channels.h"
#include "ops/support/int4.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

// Returns -1 or -2.
int64_t checked_axis(const Call& call, const Tensor& input, int64_t axis) {
  if (axis >= -1) return -1;
  call.require(axis == -2 && input.dim() >= 2, "axis is ", axis,
               ", expected one of the last two axes of input, which has rank ", input.dim());
  if (!call.has(Trait::kQuantizesSecondLastAxis)) {
    call.refuse_without(Trait::kQuantizesSecondLastAxis, "axis is -2, expected -1.");
  }
  return axis;
}

void check_scales(const Call& call, const Tensor& input, const Tensor& scales, int64_t axis) {
  const c10::SymInt channels = input.sym_size(axis);
  if (scales.dim() != input.dim()) return check_one_or(call, "scales", scales, channels);
  c10::SymDimVector shape(input.dim(), 1);
  if (!is_one(scales.sym_numel())) shape[input.dim() + axis] = channels;
  check_shape(call, "scales", scales, shape);
}

Tensor npu_quantize(const Tensor& input, const Tensor& scales, const OptionalTensor& zero_points,
                    Dtype dtype, int64_t given_axis) {
  check_dense({{"input", input}, {"scales", scales}, {"zero_points", zero_points}});
  const Call call("npu_quantize");
  call.check_dtypes({input.scalar_type(), scales.scalar_type(), dtype_of(zero_points), dtype});
  check_rank(call, "input", input, 1);
  const int64_t axis = checked_axis(call, input, given_axis);
  check_scales(call, input, scales, axis);
  if (zero_points) check_shape(call, "zero_points", *zero_points, scales.sym_sizes());

  Tensor out = allocate_codes(call, input, dtype != at::kChar);
  if (!has_values(out)) return out;
  const ChannelParameters parameters(scales, zero_points, axis);
  const Tensor x = row_major(input);
  launch(kernels::Quantize{source(x),
                           {out.mutable_data_ptr(), code_type(out)},
                           parameters.over(x.sizes()),
                           kernels::Rule::kAscendMultiply},
         x.numel());
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "_npu_quantize(Tensor input, Tensor scales, Tensor? zero_points, ScalarType dtype, "
           "int axis) -> Tensor")
      .kernel<npu_quantize>()
      .without_gradient();
}

}  // namespace npu_emu

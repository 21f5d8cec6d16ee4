// npu_dynamic_quant: aclnnDynamicQuant.
#include <algorithm>

#include "kernels/dynamic_quantize.h"
#include "ops/support/int4.h"
#include "ops/support/launch.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

// `int4` stands in for a dst_type of quint4x2, which torch.export cannot save.
std::tuple<Tensor, Tensor> npu_dynamic_quant(const Tensor& input,
                                             const OptionalTensor& smooth_scales, Dtype dst_type,
                                             bool int4) {
  check_dense({{"input", input}, {"smooth_scales", smooth_scales}});
  const Call call("npu_dynamic_quant");
  const Dtype dtype = int4 ? kInt4 : dst_type;
  call.check_dtypes({input.scalar_type(), dtype_of(smooth_scales), dtype});
  check_rank(call, "input", input, 2);
  const c10::SymInt length = input.sym_size(-1);
  if (smooth_scales) check_shape(call, "smooth_scales", *smooth_scales, {length});
  if (!call.has(Trait::kDynamicQuantOfAnyLength) && !may_hold((length % 32).sym_eq(0))) {
    call.refuse_without(
        Trait::kDynamicQuantOfAnyLength,
        c10::str("input has rows of length ", length, ", expected a multiple of 32."));
  }

  Tensor codes = allocate_codes(call, input, dtype == kInt4);
  Tensor scales = allocate(input.sym_sizes().slice(0, input.dim() - 1), at::kFloat, input.device());
  if (!has_values(scales)) return {codes, scales};
  const Tensor x = row_major(input);
  const std::vector<float> smooth =
      smooth_scales ? to_floats(*smooth_scales) : std::vector<float>();
  const Split by_rows{1, kElementsPerThread / std::max<int64_t>(x.size(-1), 1)};
  launch(kernels::DynamicQuantize{source(x),
                                  smooth_scales ? smooth.data() : nullptr,
                                  x.size(-1),
                                  call.has(Trait::kDynamicQuantInFloat16),
                                  {codes.mutable_data_ptr(), code_type(codes)},
                                  scales.mutable_data_ptr<float>()},
         scales.numel(), by_rows);
  return {codes, scales};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "_npu_dynamic_quant(Tensor input, Tensor? smooth_scales, ScalarType dst_type, "
           "bool int4) -> (Tensor, Tensor)")
      .kernel<npu_dynamic_quant>()
      .with_missing_gradient();
}

}  // namespace npu_emu

// npu_trans_quant_param: aclnnTransQuantParamV2.
#include "ops/support/checks.h"
#include "ops/support/memory.h"
#include "ops/support/packed_scale.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

void check_vector(const Call& call, const char* name, const Tensor& tensor) {
  call.require(tensor.dim() == 1 || (tensor.dim() == 2 && is_one(tensor.sym_size(0))), name,
               " has shape ", tensor.sym_sizes(), ", expected [1], [N] or [1, N]");
  check_not_empty(call, name, tensor);
}

Tensor npu_trans_quant_param(const Tensor& scale, const OptionalTensor& offset,
                             int64_t round_mode) {
  check_dense({{"scale", scale}, {"offset", offset}});
  const Call call("npu_trans_quant_param");
  call.check_dtypes({scale.scalar_type(), dtype_of(offset)});
  call.require(round_mode == 0 || round_mode == 1, "round_mode is ", round_mode,
               ", expected 0 or 1");
  check_vector(call, "scale", scale);
  c10::SymIntArrayRef shape = scale.sym_sizes();
  if (offset) {
    check_vector(call, "offset", *offset);
    if (!is_one(offset->sym_numel())) {
      if (is_one(scale.sym_numel())) shape = offset->sym_sizes();
      call.require(may_hold(offset->sym_numel().sym_eq(shape.back())), "offset has shape ",
                   offset->sym_sizes(), ", expected 1 or ", shape.back(), " values");
    }
  }

  Tensor out = allocate(shape, at::kLong, scale.device());
  if (!has_values(out)) return out;
  const std::vector<float> scales = spread_floats(scale, out.numel(), 1);
  const std::vector<float> offsets = spread_floats(offset, out.numel(), 0);
  auto* packed = out.mutable_data_ptr<int64_t>();
  for (size_t i = 0; i < scales.size(); ++i)
    packed[i] = PackedScale(scales[i], offsets[i], round_mode == 1).bits();
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "_npu_trans_quant_param(Tensor scale, Tensor? offset, int round_mode) -> Tensor")
      .kernel<npu_trans_quant_param>()
      .without_gradient();
}

}  // namespace npu_emu

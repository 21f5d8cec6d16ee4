#include "ops/npu/int4.h"

#include "dispatch/declaration.h"
#include "kernels/dequantize.h"
#include "kernels/quantize.h"
#include "ops/support/channels.h"

namespace npu_emu {

Tensor unpack_int4(const Tensor& words) {
  c10::SymDimVector shape(words.sym_sizes());
  shape.back() *= kInt4PerWord;
  Tensor codes = allocate(shape, at::kChar, at::kCPU);
  const Tensor packed = row_major(words);
  launch(kernels::UnpackInt4{packed.const_data_ptr(), codes.mutable_data_ptr<int8_t>()},
         codes.numel());
  return codes;
}

namespace {

// The low four bits of each value, as a signed number.
Tensor truncated(const Tensor& values) {
  return values.bitwise_and(15).bitwise_xor_(8).sub_(8);
}

Tensor pack_weight(Call& call, const Tensor& weight, int64_t /*inner_k_tiles*/) {
  check_rank(call, "weight", weight, 2, 2);
  call.require(may_hold(weight.sym_is_contiguous()), "weight has strides ", weight.sym_strides(),
               ", expected a contiguous tensor");
  Tensor out = allocate_codes(call, "weight", weight, kInt4);
  if (!call.computes(out)) return out;
  const Tensor values = truncated(row_major(weight)).to(at::kHalf);
  const ChannelParameters unchanged(1, 0);
  launch(kernels::Quantize{source(values), target(out, kInt4), unchanged.over(values.sizes()),
                           kernels::Rounding::kAscendMultiply},
         values.numel());
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m,
         declare<pack_weight>(
             "npu_convert_weight_to_int4pack(Tensor weight, int inner_k_tiles=0) -> Tensor")
             .accepts(kA2, {{"weight", kI32}})
             .advises_if_lacking("Keep the weight in int8")
             .gradient(Gradient::kNone)
             .in_torch_npu(
                 "Pack the low four bits of a contiguous int32 matrix, eight values to a word.\n\n"
                 "``inner_k_tiles`` is ignored."));
}

}  // namespace npu_emu

// Stored layouts are not emulated, so a cast is a copy, and has a copy's gradient.
#include "dispatch/declaration.h"

namespace npu_emu {
namespace {

constexpr int64_t kNd = 2;
constexpr int64_t kFractalNz = 29;

Tensor npu_format_cast(Call& call, const Tensor& input, int64_t acl_format) {
  call.require(acl_format == kNd || acl_format == kFractalNz, "acl_format is ", acl_format,
               ", expected 2 (ND) or 29 (FRACTAL_NZ)");
  return input.clone();
}

const Operator kFormatCast =
    declare<npu_format_cast>(
        "npu_format_cast(Tensor input, int acl_format, int? customize_dtype=None) -> Tensor")
        .device_call("npu_format_cast")
        .accepts(kEveryProduct)
        .does_not_emulate({"customize_dtype"})
        .composite()
        .in_torch_npu(
            "Return a copy. ``acl_format`` is 2 (ND) or 29 (FRACTAL_NZ); the layout is not "
            "emulated.");

}  // namespace
}  // namespace npu_emu

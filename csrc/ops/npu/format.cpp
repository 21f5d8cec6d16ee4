// Stored layouts are not emulated, so a cast is a copy, and has a copy's gradient.
#include <algorithm>
#include <array>

#include "dispatch/declaration.h"

namespace npu_emu {
namespace {

constexpr std::array<int64_t, 15> kFormats{-1, 0, 1, 2, 3, 4, 12, 16, 27, 29, 30, 32, 33, 35, 47};

constexpr const char* kDoc =
    "Return a copy. ``acl_format`` is a format's number, such as 29 for FRACTAL_NZ. A tensor in "
    "its "
    "place gives its own format. The layout is not emulated.";

Tensor cast_like(const Tensor& input, const Tensor& /*dst*/) {
  return input.clone();
}

// It stands first, or torch would read a tensor of one element as a format's number.
const Operator kCastLike =
    declare<cast_like>(
        "npu_format_cast.Tensor(Tensor self, Tensor dst, int? customize_dtype=None, int? "
        "input_dtype=None) -> Tensor")
        .accepts(kEveryProduct)
        .does_not_emulate({"customize_dtype", "input_dtype"})
        .composite()
        .in_torch_npu(kDoc);

Tensor npu_format_cast(Call& call, const Tensor& input, int64_t acl_format) {
  call.require(std::count(kFormats.begin(), kFormats.end(), acl_format) > 0, "acl_format is ",
               acl_format, ", expected one of ", at::IntArrayRef(kFormats));
  return input.clone();
}

const Operator kFormatCast =
    declare<npu_format_cast>(
        "npu_format_cast(Tensor input, int acl_format, int? customize_dtype=None, int? "
        "input_dtype=None) -> Tensor")
        .accepts(kEveryProduct)
        .does_not_emulate({"customize_dtype", "input_dtype"})
        .also_takes_self()
        .composite()
        .in_torch_npu(kDoc);

}  // namespace
}  // namespace npu_emu

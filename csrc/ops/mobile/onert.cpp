// Samsung ONE's quantize and requantize. No Atlas product restricts them.
//
// ONE's aarch64 build rounds whole NEON vectors by one rule, and the remaining elements by a scalar
// rule. Its x86 build uses the scalar rule for all elements.
#include <algorithm>
#include <cmath>

#include "dispatch/declaration.h"
#include "kernels/quantize.h"
#include "kernels/translate.h"
#include "ops/mobile/onert_multiplier.h"
#include "ops/support/channels.h"

namespace npu_emu {
namespace {

// How many elements ONE does on NEON, in steps of `width`.
c10::SymInt neon_elements(const Tensor& tensor, std::string_view arch, int64_t width) {
  TORCH_CHECK_VALUE(arch == "x86" || arch == "aarch64", "arch is '", arch,
                    "', expected 'x86' or 'aarch64'");
  return arch == "x86" ? 0 : tensor.sym_numel() / width * width;
}

float checked_scale(const char* name, double scale) {
  const auto narrowed = static_cast<float>(scale);
  TORCH_CHECK_VALUE(narrowed > 0 && std::isfinite(narrowed), name, " is ", scale,
                    ", expected a number that is positive and finite in float32");
  return narrowed;
}

void check_zero_point(const char* name, int64_t zero_point, Dtype dtype) {
  const auto [lowest, highest] = code_range(dtype);
  TORCH_CHECK_VALUE(lowest <= zero_point && zero_point <= highest, name, " is ", zero_point,
                    ", expected ", lowest, " to ", highest, " for ", torch_name(dtype));
}

template <typename Job>
void launch_both(const Job& neon, const Job& scalar, int64_t boundary, int64_t size) {
  parallel_ranges(size, kByElements, [&](kernels::Range range) {
    const int64_t middle = std::clamp(boundary, range.begin, range.end);
    run_on_this_thread(neon, {range.begin, middle});
    run_on_this_thread(scalar, {middle, range.end});
  });
}

Tensor onert_quantize(Call& call, const Tensor& x, double scale, int64_t zero_point, Dtype dtype,
                      std::string_view arch) {
  TORCH_CHECK_VALUE(x.scalar_type() == at::kFloat, "x is ", torch_name(x.scalar_type()),
                    ", expected float32");
  TORCH_CHECK_VALUE(dtype == at::kByte || dtype == at::kChar || dtype == at::kShort, "dtype is ",
                    torch_name(dtype), ", expected uint8, int8 or int16");
  check_zero_point("zero_point", zero_point, dtype);
  const ChannelParameters parameters(checked_scale("scale", scale), static_cast<float>(zero_point));
  const c10::SymInt boundary = neon_elements(x, arch, 8);

  Tensor out = allocate(x.sym_sizes(), dtype, x.device());
  if (!call.computes(out)) return out;
  const Tensor input = row_major(x);
  const auto job = [&](const ChannelParameters& used, kernels::Rounding rule) {
    return kernels::Quantize{source(input), target(out), used.over(x.sizes()), rule};
  };
  launch_both(job(parameters.with_reciprocal_scales(), kernels::Rounding::kOneNeon),
              job(parameters, kernels::Rounding::kOneScalar), boundary.expect_int(), x.numel());
  return out;
}

Tensor requantize(Call& call, const Tensor& q, double in_scale, int64_t in_zero_point,
                  double out_scale, int64_t out_zero_point, Dtype dtype, std::string_view arch) {
  const bool from_signed = q.scalar_type() == at::kChar;
  TORCH_CHECK_VALUE(from_signed || q.scalar_type() == at::kByte, "q is ",
                    torch_name(q.scalar_type()), ", expected uint8 or int8");
  TORCH_CHECK_VALUE(dtype == (from_signed ? at::kByte : at::kChar), "dtype is ", torch_name(dtype),
                    ", expected ", from_signed ? "uint8 for int8" : "int8 for uint8", " input");
  check_zero_point("in_zero_point", in_zero_point, q.scalar_type());
  check_zero_point("out_zero_point", out_zero_point, dtype);
  const double ratio =
      double{checked_scale("in_scale", in_scale)} / checked_scale("out_scale", out_scale);
  const FixedPoint factor = quantize_multiplier(ratio);
  TORCH_CHECK_VALUE(factor.shift <= kMaxShift, "in_scale / out_scale is ", ratio,
                    ", expected less than 2^", kMaxShift, ", which overflows in ONE");
  const c10::SymInt boundary = neon_elements(q, arch, 16);

  Tensor out = allocate(q.sym_sizes(), dtype, q.device());
  if (!call.computes(out)) return out;
  const Tensor input = row_major(q);
  // There are only 256 codes, so the rule is worked out once for each.
  const auto job = [&](Ties ties) {
    kernels::Translate translate{static_cast<const uint8_t*>(input.const_data_ptr()),
                                 static_cast<uint8_t*>(out.mutable_data_ptr()),
                                 {}};
    const auto [first, last] = code_range(q.scalar_type());
    const auto [lowest, highest] = code_range(dtype);
    for (int64_t code = first; code <= last; ++code) {
      const int64_t result = multiply(code - in_zero_point, factor, ties) + out_zero_point;
      translate.table[static_cast<uint8_t>(code)] =
          static_cast<uint8_t>(std::clamp(result, lowest, highest));
    }
    return translate;
  };
  launch_both(job(Ties::kUp), job(Ties::kAwayFromZero), boundary.expect_int(), q.numel());
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<onert_quantize>(
                "_onert_quantize(Tensor x, float scale, int zero_point, ScalarType dtype, "
                "str arch) -> Tensor")
                .gradient(Gradient::kNone));

  define(m, declare<requantize>(
                "_onert_requantize(Tensor q, float in_scale, int in_zero_point, float out_scale, "
                "int out_zero_point, ScalarType dtype, str arch) -> Tensor")
                .gradient(Gradient::kNone));
}

}  // namespace npu_emu

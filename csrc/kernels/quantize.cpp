#include "kernels/quantize.h"

#include "kernels/formulas.h"
#include "kernels/guarded_multiplication.h"
#include "kernels/narrow_floats.h"
#include "kernels/traversal.h"

namespace npu_emu::kernels {
namespace {

// The formulas of Rounding. Storing does the rest: it rounds ties to even, saturates, and zeroes
// NaN.

Floats ascend_multiply(const Floats& x, const Floats& scale, const Floats& zero_point) {
  return x * scale + zero_point;
}

Floats one_scalar(const Floats& x, const Floats& scale, const Floats& zero_point) {
  return nan_to_zero(round_away(x / scale)) + zero_point;
}

Floats one_neon(const Floats& x, const Floats& scale, const Floats& zero_point) {
  return nan_to_zero((x * scale).round()) + zero_point;
}

Floats nnapi(const Floats& x, const Floats& scale, const Floats& /*zero_point*/) {
  return clamp_min(nan_to_zero(round_away(x * scale)), Floats(-127));
}

template <auto* Formula, typename... Codes>
void quantize(const Quantize& job, Range elements) {
  with_float_type(job.x, [&](auto* x) {
    with_type<Codes...>(job.codes, [&](auto* codes) {
      for_each_channel_block(
          job.channels, elements, [=](Block block, const Floats& scale, const Floats& zero_point) {
            store(Formula(load_and_prefetch(x, block), scale, zero_point), codes, block);
          });
    });
  });
}

void quantize_by_multiplying(const Quantize& job, Range elements) {
  with_float_type(job.x, [&](auto* x) {
    with_type<int8_t, uint8_t>(job.codes, [&](auto* codes) {
      GuardedMultiplication(x, codes, job.channels).quantize(elements);
    });
  });
}

}  // namespace

template <Isa>
void Quantize::run(Range elements) const {
  switch (rounding) {
    case Rounding::kAscend:
      if ((codes.type == c10::kChar || codes.type == c10::kByte) &&
          suits_multiplication(channels, elements))
        return quantize_by_multiplying(*this, elements);
      return quantize<unrounded_code, int8_t, uint8_t, int32_t, E4M3, E5M2, HiFloat8>(*this,
                                                                                      elements);
    case Rounding::kAscendMultiply:
      return quantize<ascend_multiply, int8_t, Int4Pair, E4M3, E5M2, HiFloat8>(*this, elements);
    case Rounding::kOneScalar:
      return quantize<one_scalar, int8_t, uint8_t, int16_t>(*this, elements);
    case Rounding::kOneNeon:
      return quantize<one_neon, int8_t, uint8_t, int16_t>(*this, elements);
    case Rounding::kNnapi:
      return quantize<nnapi, int8_t>(*this, elements);
  }
}

template void Quantize::run<kThisIsa>(Range) const;

template <Isa>
void CastToNarrowFloat::run(Range elements) const {
  with_float_type(x, [&](auto* input) {
    with_type<E4M3, E5M2, HiFloat8, E2M1Pair, E1M2Pair>(codes, [&](auto* output) {
      for_each_block(elements, [=](Block block) {
        const Floats values = load_and_prefetch(input, block);
        if constexpr (Float4Pair<Pointee<decltype(output)>>) {
          store(round_to<BFloat16>(nan_to_zero(values)), output, block);
        } else {
          store_overflowing(values, output, block);
        }
      });
    });
  });
}

template void CastToNarrowFloat::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

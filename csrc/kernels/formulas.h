// The arithmetic that more than one kernel uses.
#pragma once

#include <numbers>

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// Ties go away from zero. Adding exactly one half would carry 0.49999997 up to 1.
inline Floats round_away(const Floats& values) {
  const Floats signed_almost_half = (values & Floats(-0.0F)) | Floats(0x1.fffffep-2F);
  return (values + signed_almost_half).trunc();
}

// A true division, and the zero point goes in before rounding.
inline Floats unrounded_code(const Floats& x, const Floats& scale, const Floats& zero_point) {
  return x / scale + zero_point;
}

inline Floats value_of_code(const Floats& code, const Floats& scale, const Floats& zero_point) {
  return (code - zero_point) * scale;
}

// e to the power of x, within 3e-7 of it and with the same bits in every build. It is 0 below
// -87.7, and infinite above 88.4.
inline Floats exponential(const Floats& x) {
  // Adding this rounds to a whole number n, and leaves the biased exponent of 2^n in the low bits.
  const Floats shift(0x1.8p23F + 127);
  const Floats bounded = clamp(x, Floats(-88), Floats(89));
  const Floats shifted = fused_multiply_add(bounded, Floats(std::numbers::log2e_v<float>), shift);
  const Floats n = shifted - shift;
  // x - n ln 2, with ln 2 in two parts. It lies within 0.35 of 0.
  const Floats rest = fused_multiply_add(n, Floats(-0x1.7f7d1cp-20F),
                                         fused_multiply_add(n, Floats(-0x1.62e4p-1F), bounded));
  // The polynomial of degree 5 that is 1 at 0, and has the least relative error there.
  Floats series(0.00829028338F);
  for (const float coefficient : {0.0418980978F, 0.166676372F, 0.499991477F, 0.999999702F, 1.0F}) {
    series = fused_multiply_add(series, rest, Floats(coefficient));
  }
  return series * low_bits_as_exponent(shifted);
}

// A weight-only matmul's weight, as a card rounds it in T.
template <typename T>
Floats weight_of_code(const Floats& code, const Floats& scale, const Floats& offset) {
  const Floats shifted = std::is_same_v<T, Half> ? round_to<Half>(code + offset) : code + offset;
  return round_to<T>(shifted * scale);
}

// The same without an offset, but a bfloat16 weight from 2^111 on may give NaN. The product is
// exact, so Veltkamp's splitting rounds it to its first 8 bits, ties to even, in two more
// instructions.
template <typename T>
Floats weight_of_code(const Floats& code, const Floats& scale) {
  if constexpr (std::is_same_v<T, Half>) return round_to<Half>(code * scale);
  const Floats magnified = code * (scale * Floats(0x1p16F + 1));
  return magnified - fmadd(code, scale.neg(), magnified);
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

// The arithmetic that more than one kernel uses.
#pragma once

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

// A weight-only product's weight, as the device rounds it in T.
template <typename T, bool HasOffset = true>
Floats weight_of_code(Floats code, const Floats& scale, const Floats& offset) {
  if constexpr (HasOffset) code = code + offset;
  if constexpr (HasOffset && std::is_same_v<T, Half>) code = round_to<Half>(code);
  return round_to<T>(code * scale);
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

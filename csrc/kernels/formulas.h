// The arithmetic that more than one kernel uses.
#pragma once

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// A true division, and the zero point goes in before rounding.
inline Floats unrounded_code(const Floats& x, const Floats& scale, const Floats& zero_point) {
  return x / scale + zero_point;
}

inline Floats value_of_code(const Floats& code, const Floats& scale, const Floats& zero_point) {
  return (code - zero_point) * scale;
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

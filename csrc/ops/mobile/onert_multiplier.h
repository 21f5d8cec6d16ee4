// ONE's fixed-point arithmetic, on single numbers.
#pragma once

#include <c10/macros/Export.h>

#include <cstdint>

namespace npu_emu {

// Stands for multiplier * 2^(shift - 31).
struct FixedPoint {
  int32_t multiplier;
  int shift;
};

// Throws std::invalid_argument unless `real` is finite.
C10_EXPORT FixedPoint quantize_multiplier(double real);

// A larger shift overflows in ONE.
inline constexpr int kMaxShift = 23;

enum class Ties : uint8_t { kAwayFromZero, kUp };

// Rounds twice, as ONE does. `ties` applies to the second rounding.
int64_t multiply(int64_t value, FixedPoint factor, Ties ties);

}  // namespace npu_emu

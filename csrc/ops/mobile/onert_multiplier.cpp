#include "ops/mobile/onert_multiplier.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

namespace npu_emu {
namespace {

constexpr int64_t kOne = int64_t{1} << 31;

}  // namespace

FixedPoint quantize_multiplier(double real) {
  if (!std::isfinite(real)) {
    throw std::invalid_argument("real is " + std::to_string(real) + ", expected a finite number");
  }
  int shift = 0;
  int64_t multiplier = std::llround(std::frexp(real, &shift) * kOne);
  if (multiplier == kOne) {
    multiplier /= 2;
    ++shift;
  }
  if (shift < -31) return {0, 0};
  return {static_cast<int32_t>(multiplier), shift};
}

int64_t multiply(int64_t value, FixedPoint factor, Ties ties) {
  const int64_t raised = value * (int64_t{1} << std::max(factor.shift, 0));
  const int64_t high = (raised * factor.multiplier + kOne / 2) >> 31;
  const int down = std::max(-factor.shift, 0);
  const int64_t half = (int64_t{1} << down) / 2;
  if (ties == Ties::kAwayFromZero && high < 0) return -((half - high) >> down);
  return (high + half) >> down;
}

}  // namespace npu_emu

// The largest magnitude of some values.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// Magnitudes order as their bits do, with NaN above all the rest, so a NaN is never lost.
class Peak {
 public:
  void take(const Floats& values) {
    const Floats magnitudes = values.abs();
    for (int i = 0; i < kVectors; ++i)
      lanes_ = maximum(lanes_, at::vec::cast<int32_t>(magnitudes[i]));
  }

  int32_t bits() const { return largest_lane(lanes_); }

  float value() const {
    const auto peak = std::bit_cast<float>(bits());
    return std::isnan(peak) ? std::numeric_limits<float>::quiet_NaN() : peak;
  }

 private:
  Ints lanes_{0};
};

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

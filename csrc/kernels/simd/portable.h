// The primitives that at::vec lacks, in plain C++. This file defines what each one does, and
// avx2.h gives the same bits faster.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/job.h"
#include "kernels/simd/types.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

inline constexpr Isa kThisIsa = Isa::kPortable;

// Reads a block as float32.
template <typename T>
Floats widen(const T* source) {
  std::array<float, kBlock> lanes;
  for (int i = 0; i < kBlock; ++i) lanes[i] = static_cast<float>(source[i]);
  return Floats::loadu(lanes.data());
}

// Writes a block, rounding ties to even. Integers saturate, and their block holds no NaN.
template <typename T>
void narrow(const Floats& values, T* target) {
  std::array<float, kBlock> lanes;
  values.store(lanes.data());
  for (int i = 0; i < kBlock; ++i) {
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      target[i] =
          static_cast<T>(std::rint(std::clamp<double>(lanes[i], Limits::min(), Limits::max())));
    } else {
      target[i] = static_cast<T>(lanes[i]);
    }
  }
}

// Lane i is set if bit i is.
inline Floats mask_from_bits(uint32_t bits) {
  std::array<uint32_t, kBlock> lanes;
  for (int i = 0; i < kBlock; ++i) lanes[i] = 0U - (bits >> i & 1U);
  return Floats::loadu(lanes.data());
}

// A store to aligned memory that may bypass the cache. finish_streaming() must follow the last.
inline void stream(const Bytes& bytes, uint8_t* target) {
  bytes.store(target);
}

inline void finish_streaming() {}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

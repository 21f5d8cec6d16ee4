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

inline uint32_t bits_from_mask(const Floats& mask) {
  std::array<uint32_t, kBlock> lanes;
  mask.store(lanes.data());
  uint32_t bits = 0;
  for (int i = 0; i < kBlock; ++i) bits |= (lanes[i] & 1U) << i;
  return bits;
}

template <typename Function>
Words map_lanes(const Words& words, Function function) {
  std::array<uint64_t, Words::size()> lanes;
  words.store(lanes.data());
  for (uint64_t& lane : lanes) lane = function(lane);
  return Words::loadu(lanes.data());
}

// The whole 64-bit product of each word.
inline Words multiply_wide(const Words& words, uint32_t factor) {
  return map_lanes(words, [=](uint64_t lane) { return (lane & UINT32_MAX) * factor; });
}

inline Words high_halves(const Words& words) {
  return map_lanes(words, [](uint64_t lane) { return lane >> 32; });
}

// Bit 4 * lane + w is set if that lane of words[w] is below the limit.
inline uint32_t interleaved_bits_below(const std::array<Words, 4>& words, uint32_t limit) {
  uint32_t bits = 0;
  for (int w = 0; w < 4; ++w) {
    std::array<uint64_t, Words::size()> lanes;
    words[w].store(lanes.data());
    for (int lane = 0; lane < Words::size(); ++lane) {
      bits |= static_cast<uint32_t>((lanes[lane] & UINT32_MAX) < limit) << (4 * lane + w);
    }
  }
  return bits;
}

inline Bytes look_up(const std::array<uint8_t, 256>& table, const Bytes& indices) {
  std::array<uint8_t, Bytes::size()> lanes;
  indices.store(lanes.data());
  for (uint8_t& lane : lanes) lane = table[lane];
  return Bytes::loadu(lanes.data());
}

// A store to aligned memory that may bypass the cache. finish_streaming() must follow the last.
inline void stream(const Bytes& bytes, uint8_t* target) {
  bytes.store(target);
}

inline void finish_streaming() {}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

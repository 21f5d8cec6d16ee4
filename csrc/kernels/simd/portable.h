// The primitives that at::vec lacks, in plain C++. This file defines what each one does, and
// avx2.h and avx512.h give the same bits faster.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <type_traits>

#include "kernels/simd/types.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// Reads a block as float32.
template <typename T>
Floats widen(const T* source) {
  std::array<float, kBlock> lanes;
  for (int i = 0; i < kBlock; ++i) lanes[i] = static_cast<float>(source[i]);
  return Floats::loadu(lanes.data());
}

inline Floats widen(const Int4Pair* source) {
  std::array<int8_t, kBlock> codes;
  for (int i = 0; i < kBlock; ++i) {
    codes[i] = static_cast<int8_t>(((source[i / 2].val_ >> (i % 2 * 4) & 15) ^ 8) - 8);
  }
  return widen(codes.data());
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

// Rounds each value to an int32, and writes its high 16 bits, saturated to a byte. Returns false if
// a value is NaN, does not fit an int32, or has low 16 bits below kNearWhole.
template <typename T>
bool narrow_fixed_point(const Floats& values, T* target) {
  using Limits = std::numeric_limits<T>;
  std::array<float, kBlock> lanes;
  values.store(lanes.data());
  for (int i = 0; i < kBlock; ++i) {
    const auto fixed = static_cast<int32_t>(std::abs(lanes[i]) < 0x1p31F ? std::rint(lanes[i]) : 0);
    if ((fixed & 0xFFFF) < kNearWhole) return false;
    target[i] = static_cast<T>(std::clamp<int32_t>(fixed >> 16, Limits::min(), Limits::max()));
  }
  return true;
}

// Writes a byte for each lane: the low 7 bits of `codes`, below the sign bit of `signs`.
inline void narrow_with_signs(const Floats& codes, const Floats& signs, uint8_t* target) {
  std::array<std::array<uint32_t, kBlock>, 2> lanes;
  codes.store(lanes[0].data());
  signs.store(lanes[1].data());
  for (int i = 0; i < kBlock; ++i) target[i] = (lanes[0][i] & 0x7F) | (lanes[1][i] >> 24 & 0x80);
}

// The values as a T would hold them. Any NaN among them came from a T, or from arithmetic.
template <typename T>
Floats round_to(const Floats& values) {
  std::array<T, kBlock> rounded;
  narrow(values, rounded.data());
  return widen(rounded.data());
}

inline Floats replace_nan(const Floats& values, float replacement) {
  return Floats::blendv(Floats(replacement), values,
                        values == values);  // NOLINT(misc-redundant-expression)
}

// a * b + c, rounded once. at::vec's fmadd rounds twice on some processors.
inline Floats fused_multiply_add(const Floats& a, const Floats& b, const Floats& c) {
  std::array<std::array<float, kBlock>, 3> lanes;
  a.store(lanes[0].data());
  b.store(lanes[1].data());
  c.store(lanes[2].data());
  for (int i = 0; i < kBlock; ++i) lanes[0][i] = std::fma(lanes[0][i], lanes[1][i], lanes[2][i]);
  return Floats::loadu(lanes[0].data());
}

// Lane i and lane i ^ 1 change places.
inline Floats swap_pairs(const Floats& values) {
  std::array<float, kBlock> lanes;
  values.store(lanes.data());
  for (int i = 0; i < kBlock; i += 2) std::swap(lanes[i], lanes[i + 1]);
  return Floats::loadu(lanes.data());
}

// The low 9 bits of each lane become its sign and its exponent, and its mantissa becomes 0.
inline Floats low_bits_as_exponent(const Floats& values) {
  std::array<uint32_t, kBlock> lanes;
  values.store(lanes.data());
  for (uint32_t& lane : lanes) lane <<= 23;
  return Floats::loadu(lanes.data());
}

// Lane i becomes +0 unless bit i is set.
inline Floats keep_by_bits(const Floats& values, uint32_t bits) {
  std::array<uint32_t, kBlock> lanes;
  for (int i = 0; i < kBlock; ++i) lanes[i] = 0U - (bits >> i & 1U);
  return values & Floats::loadu(lanes.data());
}

// Bit i is set if low <= lane i < high.
inline uint32_t bits_within(const Floats& values, float low, float high) {
  std::array<uint32_t, kBlock> lanes;
  ((values >= Floats(low)) & (values < Floats(high))).store(lanes.data());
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

// Moves each high half to the low one.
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

inline Shorts widen_to_shorts(const int8_t* source) {
  std::array<int16_t, Shorts::size()> lanes;
  std::copy_n(source, lanes.size(), lanes.begin());
  return Shorts::loadu(lanes.data());
}

// first[0], second[0], first[1], second[1], ...
inline Shorts interleave_to_shorts(const int8_t* first, const int8_t* second) {
  std::array<int8_t, Shorts::size()> lanes;
  for (int i = 0; i < Shorts::size(); ++i) lanes[i] = (i % 2 == 0 ? first : second)[i / 2];
  return widen_to_shorts(lanes.data());
}

// Lane i is a[2i] * b[2i] + a[2i + 1] * b[2i + 1].
inline Ints multiply_add_pairs(const Shorts& a, const Shorts& b) {
  std::array<int16_t, Shorts::size()> left;
  std::array<int16_t, Shorts::size()> right;
  a.store(left.data());
  b.store(right.data());
  std::array<int32_t, Ints::size()> sums;
  for (int i = 0; i < Ints::size(); ++i) {
    sums[i] = left[2 * i] * right[2 * i] + left[2 * i + 1] * right[2 * i + 1];
  }
  return Ints::loadu(sums.data());
}

inline int32_t sum_lanes(const Ints& values) {
  std::array<int32_t, Ints::size()> lanes;
  values.store(lanes.data());
  return std::accumulate(lanes.begin(), lanes.end(), 0);
}

inline int32_t largest_lane(const Ints& values) {
  std::array<int32_t, Ints::size()> lanes;
  values.store(lanes.data());
  return std::ranges::max(lanes);
}

inline void transpose_patch(const int8_t* source, int64_t source_stride, int8_t* target,
                            int64_t target_stride) {
  for (int column = 0; column < kPatchColumns; ++column) {
    for (int row = 0; row < kPatchRows; ++row) {
      target[column * target_stride + row] = source[row * source_stride + column];
    }
  }
}

// A store to aligned memory that may bypass the cache. finish_streaming() must follow the last.
inline void stream(const Bytes& bytes, uint8_t* target) {
  bytes.store(target);
}

inline void finish_streaming() {}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

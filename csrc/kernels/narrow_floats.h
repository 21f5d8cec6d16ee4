// Floats of 8 and 4 bits, as element types for `load` and `store`. docs/ascend-950.md defines them.
#pragma once

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "kernels/code_formats.h"
#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

using E4M3 = c10::Float8_e4m3fn;
using E5M2 = c10::Float8_e5m2;
using HiFloat8 = c10::bits8;
// Two codes, the earlier one in the low bits. Blocks of them start and end on even elements.
using E2M1Pair = c10::Float4_e2m1fn_x2;
using E1M2Pair = c10::bits4x2;

template <typename T>
concept Float4Pair = std::is_same_v<T, E2M1Pair> || std::is_same_v<T, E1M2Pair>;

template <typename T>
concept NarrowFloat = Float4Pair<T> || std::is_same_v<T, E4M3> || std::is_same_v<T, E5M2> ||
                      std::is_same_v<T, HiFloat8>;

template <typename T>
inline constexpr CodeFormat kFormat = format_of(c10::CppTypeToScalarType<T>::value);

// The mantissa of float32, and the step of its bits from one power of two to the next.
inline constexpr int kMantissaBits = 23;
inline constexpr int32_t kBinade = 1 << kMantissaBits;

constexpr int32_t bits_of_power(int exponent) {
  return (exponent + 127) * kBinade;
}

constexpr float power_of_two(int exponent) {
  return std::bit_cast<float>(bits_of_power(exponent));
}

template <typename Function>
Floats map_bits(const Floats& values, Function function) {
  Floats results;
  for (int i = 0; i < kVectors; ++i)
    results[i] = at::vec::cast<float>(function(at::vec::cast<int32_t>(values[i])));
  return results;
}

// The power of two at or below each magnitude. Subnormal values count as the least normal one.
template <typename T>
Floats binade_of(const Floats& magnitudes) {
  return clamp_min(magnitudes, Floats(power_of_two(kFormat<T>.least_exponent))) &
         Floats(std::numeric_limits<float>::infinity());
}

// Leaves the nearest code in the low bits of each lane. We add a large number whose last place
// equals the format's step at this magnitude. So the addition rounds, ties to even, and counts the
// steps. The large number's own low bits already hold the codes of the binades below.
// In e4m3, 17.5 has steps of 2. It is added to 2^24 + 80 * 2, which gives 2^24 + 89 * 2. Code 89
// is 18.
template <typename T>
Floats code_in_low_bits(const Floats& magnitudes) {
  constexpr int kDropped = kMantissaBits - kFormat<T>.mantissa_bits;
  constexpr int32_t kOffset =
      kDropped * kBinade - (bits_of_power(kFormat<T>.least_exponent) >> kDropped);
  return magnitudes + map_bits(binade_of<T>(magnitudes), [](const Ints& bits) {
           return bits + (bits >> Ints(+kDropped)) + Ints(+kOffset);
         });
}

// Leaves the rank of the nearest hifloat8 value in the low bits: 1 for the least, 126 for the
// largest. A binade has 1, 2, 4 or 8 values. So the rank counts each binade below the magnitude
// once, and then 1, 2 and 4 more times in the ever narrower ranges round 1. Adding a half sends
// ties up. For 1.0 the sum is 23 + 15 + 2 * 7 + 4 * 3, which is rank 64.
inline Floats rank_in_hifloat8(const Floats& magnitudes) {
  return map_bits(clamp_min(magnitudes, Floats(0x1p-22F)), [](const Ints& bits) {
    const auto binades = [&](int first, int end) {
      const Ints low(bits_of_power(first));
      return clamp(bits, low, Ints(bits_of_power(end))) - low;
    };
    const Ints rank = binades(-23, 16) + binades(-15, 16) + (binades(-7, 8) << Ints(1)) +
                      (binades(-3, 4) << Ints(2));
    return (rank + Ints(kBinade / 2)) >> Ints(kMantissaBits);
  });
}

// Infinity, whose code is 6F, counts as 49152 here.
constexpr float hifloat8_magnitude(int code) {
  if (code < 8) return code == 0 ? 0 : power_of_two(code - 23);
  const int field_bits =
      code >= 0x60 ? 4 : static_cast<int>(std::bit_width(static_cast<unsigned>(code))) - 4;
  const int mantissa_bits = std::min(3, 5 - field_bits);
  const int top = (1 << field_bits) / 2;  // the field's sign, in whose place the size has a 1
  const int field = code >> mantissa_bits & ((1 << field_bits) - 1);
  const int exponent = (field & top) != 0 ? -field : field | top;
  const int significand = 1 << mantissa_bits | (code & ((1 << mantissa_bits) - 1));
  return static_cast<float>(significand) * power_of_two(exponent - mantissa_bits);
}

// The hifloat8 code for each byte that holds a sign bit and a rank.
inline constexpr auto kHiFloat8Codes = [] {
  std::array<uint8_t, 256> codes{};
  std::iota(codes.begin(), codes.begin() + 128, 0);
  std::sort(codes.begin(), codes.begin() + 128,
            [](int a, int b) { return hifloat8_magnitude(a) < hifloat8_magnitude(b); });
  for (int rank = 0; rank < 128; ++rank) codes.at(128 + rank) = 128 | codes.at(rank);
  return codes;
}();

template <typename T>
constexpr float magnitude_of(int code) {
  using Limits = std::numeric_limits<float>;
  if constexpr (std::is_same_v<T, HiFloat8>) {
    return code == 0x6F ? Limits::infinity() : hifloat8_magnitude(code);
  } else {
    constexpr int kBits = kFormat<T>.mantissa_bits;
    const int binades = std::max((code >> kBits) - 1, 0);
    const float value = static_cast<float>(code - (binades << kBits)) *
                        power_of_two(kFormat<T>.least_exponent + binades - kBits);
    if (value <= kFormat<T>.largest) return value;
    return std::is_same_v<T, E5M2> && code == 0x7C ? Limits::infinity() : Limits::quiet_NaN();
  }
}

// The value of each code.
template <typename T>
inline constexpr auto kValues = [] {
  constexpr int kSign = Float4Pair<T> ? 8 : 128;
  std::array<float, Float4Pair<T> ? 16 : 256> values{};
  for (int code = 0; code < kSign; ++code) {
    values.at(code) = magnitude_of<T>(code);
    values.at(kSign + code) = -magnitude_of<T>(code);
  }
  if (std::is_same_v<T, HiFloat8>) values.at(kSign) = std::numeric_limits<float>::quiet_NaN();
  return values;
}();

template <NarrowFloat T>
Floats load(const T* array, Block block) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(array);
  std::array<float, kBlock> lanes{};
  for (int64_t i = 0; i < block.size; ++i) {
    const int64_t at = block.start + i;
    lanes[i] = kValues<T>[Float4Pair<T> ? bytes[at >> 1] >> (at & 1) * 4 & 15 : bytes[at]];
  }
  return Floats::loadu(lanes.data());
}

// Each lane of `codes` has the code of a magnitude in its low bits, or for hifloat8 its rank.
template <NarrowFloat T>
void store_with_signs(const Floats& codes, const Floats& signs, T* array, Block block) {
  auto* target = reinterpret_cast<uint8_t*>(array);
  std::array<uint8_t, std::max<size_t>(kBlock, Bytes::size())> bytes{};
  narrow_with_signs(codes, signs, bytes.data());
  if constexpr (std::is_same_v<T, HiFloat8>) {
    for (int i = 0; i < kBlock; i += Bytes::size())  // NEON's vector is shorter than a block
      look_up(kHiFloat8Codes, Bytes::loadu(&bytes[i])).store(&bytes[i]);
  }
  if constexpr (Float4Pair<T>) {
    store_nibbles(bytes.data(), target, block,
                  [](uint16_t pair) { return (pair & 0x0707) | (pair >> 4 & 0x0808); });
  } else {
    std::memcpy(target + block.start, bytes.data(), block.size);
  }
}

// The nearest code of values that hold no NaN. Any magnitude above `ceiling` counts as that.
template <NarrowFloat T>
std::pair<Floats, Floats> codes_and_signs(const Floats& values, float ceiling) {
  const Floats magnitudes = clamp_max(values.abs(), Floats(ceiling));
  if constexpr (std::is_same_v<T, HiFloat8>) {
    const Floats is_not_zero = magnitudes >= Floats(0x1p-23F);
    return {rank_in_hifloat8(magnitudes) & is_not_zero, values & is_not_zero};
  } else {
    return {code_in_low_bits<T>(magnitudes), values};
  }
}

// As every quantizer does: it saturates, and takes NaN as +0.
template <NarrowFloat T>
void store(const Floats& values, T* array, Block block) {
  const auto [codes, signs] = codes_and_signs<T>(nan_to_zero(values), kFormat<T>.largest);
  store_with_signs(codes, signs, array, block);
}

// As a cast to 8 bits does: the code after the largest value's is infinity, or NaN in e4m3.
template <NarrowFloat T>
void store_overflowing(const Floats& values, T* array, Block block) {
  constexpr bool kIsHiFloat8 = std::is_same_v<T, HiFloat8>;
  constexpr float kOverflow = kIsHiFloat8 ? 49152 : std::is_same_v<T, E4M3> ? 480 : 65536;
  const Floats code_of_nan(std::bit_cast<float>(kIsHiFloat8 ? 0 : 0x7F));
  const Floats sign_of_nan(kIsHiFloat8 ? -0.0F : 0.0F);
  const auto [codes, signs] = codes_and_signs<T>(nan_to_zero(values), kOverflow);
  const Floats is_number = values == values;  // NOLINT(misc-redundant-expression)
  store_with_signs(Floats::blendv(code_of_nan, codes, is_number),
                   Floats::blendv(sign_of_nan, signs, is_number), array, block);
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

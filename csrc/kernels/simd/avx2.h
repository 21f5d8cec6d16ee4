// The primitives of portable.h in AVX2.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <type_traits>

#include "kernels/simd/x86.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

template <typename T>
__m256 widen_vector(const T* source) {
  if constexpr (std::is_same_v<T, float>) {
    return _mm256_loadu_ps(source);
  } else if constexpr (std::is_same_v<T, Half>) {
    return _mm256_cvtph_ps(load_16_bytes(source));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_16_bytes(source)), 16));
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(load_8_bytes(source)));
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(load_8_bytes(source)));
  } else {
    static_assert(std::is_same_v<T, int32_t>);
    return _mm256_cvtepi32_ps(Vectorized<int32_t>::loadu(source));
  }
}

template <typename T>
Floats widen(const T* source) {
  return each_vector([=](int i) { return widen_vector(source + i * kLanes); });
}

// Each lane gets a copy of its word, and shifts its own code to the top and back.
inline Floats widen(const Int4Pair* source) {
  return each_vector([=](int i) {
    int32_t word = 0;
    std::memcpy(&word, source + i * kLanes / 2, sizeof word);
    const __m256i to_top = _mm256_setr_epi32(28, 24, 20, 16, 12, 8, 4, 0);
    return _mm256_cvtepi32_ps(
        _mm256_srai_epi32(_mm256_sllv_epi32(_mm256_set1_epi32(word), to_top), 28));
  });
}

// Overflow converts to INT32_MIN. Flipping its bits where the value was positive gives INT32_MAX.
inline __m256i saturate_to_int32(__m256 values) {
  const __m256 too_large = _mm256_cmp_ps(values, _mm256_set1_ps(0x1p31F), _CMP_GE_OQ);
  return _mm256_xor_si256(_mm256_cvtps_epi32(values), _mm256_castps_si256(too_large));
}

// Packing works within each 128-bit half, so the results need a permutation afterwards.
inline __m256i saturate_to_int16_halves(__m256 first, __m256 second) {
  const __m256 largest = _mm256_set1_ps(INT16_MAX);
  return _mm256_packs_epi32(_mm256_cvtps_epi32(_mm256_min_ps(first, largest)),
                            _mm256_cvtps_epi32(_mm256_min_ps(second, largest)));
}

inline __m256i round_to_bfloat16_bits(__m256 values) {
  const __m256i bits = _mm256_castps_si256(values);
  const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
  const __m256i bias = _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF));
  return _mm256_srli_epi32(_mm256_add_epi32(bits, bias), 16);
}

template <typename T>
__m256i narrow_to_16_bits(__m256 first, __m256 second) {
  constexpr int kInOrder = _MM_SHUFFLE(3, 1, 2, 0);
  if constexpr (std::is_same_v<T, Half>) {
    return _mm256_set_m128i(_mm256_cvtps_ph(second, _MM_FROUND_TO_NEAREST_INT),
                            _mm256_cvtps_ph(first, _MM_FROUND_TO_NEAREST_INT));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return _mm256_permute4x64_epi64(
        _mm256_packus_epi32(round_to_bfloat16_bits(first), round_to_bfloat16_bits(second)),
        kInOrder);
  } else {
    static_assert(std::is_same_v<T, int16_t>);
    return _mm256_permute4x64_epi64(saturate_to_int16_halves(first, second), kInOrder);
  }
}

// For bytes that two rounds of packing made.
inline void store_in_order(__m256i bytes, void* target) {
  const __m256i in_order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  store_32_bytes(_mm256_permutevar8x32_epi32(bytes, in_order), target);
}

// Saturates two results of a pack to int16, and stores them in order.
template <typename T>
void store_as_bytes(__m256i first, __m256i second, T* target) {
  store_in_order(
      std::is_signed_v<T> ? _mm256_packs_epi16(first, second) : _mm256_packus_epi16(first, second),
      target);
}

template <typename T>
void narrow(const Floats& values, T* target) {
  if constexpr (std::is_same_v<T, float>) {
    for (int i = 0; i < kVectors; ++i) values[i].store(target + i * kLanes);
  } else if constexpr (std::is_same_v<T, int32_t>) {
    for (int i = 0; i < kVectors; ++i) {
      store_32_bytes(saturate_to_int32(values[i]), target + i * kLanes);
    }
  } else if constexpr (sizeof(T) == 2) {
    store_32_bytes(narrow_to_16_bits<T>(values[0], values[1]), target);
    store_32_bytes(narrow_to_16_bits<T>(values[2], values[3]), target + 2 * kLanes);
  } else {
    store_as_bytes(saturate_to_int16_halves(values[0], values[1]),
                   saturate_to_int16_halves(values[2], values[3]), target);
  }
}

// NaN and overflow convert to INT32_MIN, whose low bits are 0.
template <typename T>
bool narrow_fixed_point(const Floats& values, T* target) {
  const auto fixed = [&](int i) { return _mm256_cvtps_epi32(values[i]); };
  const auto whole_parts = [&](int i) {
    return _mm256_packs_epi32(_mm256_srai_epi32(fixed(i), 16), _mm256_srai_epi32(fixed(i + 1), 16));
  };
  store_as_bytes(whole_parts(0), whole_parts(2), target);
  const __m256i least =
      _mm256_min_epu16(_mm256_min_epu16(fixed(0), fixed(1)), _mm256_min_epu16(fixed(2), fixed(3)));
  const __m256i shortfall = _mm256_subs_epu16(_mm256_set1_epi32(kNearWhole), least);
  return _mm256_testz_si256(shortfall, shortfall) != 0;
}

// A pack saturates, so it keeps the sign.
inline void narrow_with_signs(const Floats& codes, const Floats& signs, uint8_t* target) {
  const auto bytes_of = [](const Floats& lanes) {
    const auto bits = [&](int i) { return _mm256_castps_si256(lanes[i]); };
    return _mm256_packs_epi16(_mm256_packs_epi32(bits(0), bits(1)),
                              _mm256_packs_epi32(bits(2), bits(3)));
  };
  const Floats low_bits = codes & Floats(std::bit_cast<float>(0x7F));
  const __m256i sign_bits = _mm256_and_si256(bytes_of(signs), _mm256_set1_epi8(INT8_MIN));
  store_in_order(_mm256_or_si256(bytes_of(low_bits), sign_bits), target);
}

template <typename T>
Floats round_to(const Floats& values) {
  return each_vector([&](int i) -> __m256 {
    if constexpr (std::is_same_v<T, Half>) {
      return _mm256_cvtph_ps(_mm256_cvtps_ph(values[i], _MM_FROUND_TO_NEAREST_INT));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return _mm256_castsi256_ps(_mm256_slli_epi32(round_to_bfloat16_bits(values[i]), 16));
    } else {
      return values[i];
    }
  });
}

inline Floats replace_nan(const Floats& values, float replacement) {
  return each_vector([&](int i) {
    const __m256 is_number = _mm256_cmp_ps(values[i], values[i], _CMP_ORD_Q);
    if (replacement == 0) return _mm256_and_ps(values[i], is_number);
    return _mm256_blendv_ps(_mm256_set1_ps(replacement), values[i], is_number);
  });
}

inline Floats swap_pairs(const Floats& values) {
  return each_vector([&](int i) { return _mm256_permute_ps(values[i], _MM_SHUFFLE(2, 3, 0, 1)); });
}

inline Floats low_bits_as_exponent(const Floats& values) {
  return each_vector([&](int i) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(values[i]), 23));
  });
}

inline Floats keep_by_bits(const Floats& values, uint32_t bits) {
  const __m256i everywhere = _mm256_set1_epi32(static_cast<int32_t>(bits));
  return each_vector([&](int i) {
    const __m256i own_bit =
        _mm256_slli_epi32(_mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128), i * kLanes);
    const __m256i is_set = _mm256_cmpeq_epi32(_mm256_and_si256(everywhere, own_bit), own_bit);
    return _mm256_and_ps(values[i], _mm256_castsi256_ps(is_set));
  });
}

inline uint32_t bits_within(const Floats& values, float low, float high) {
  const Floats mask = (values >= Floats(low)) & (values < Floats(high));
  uint32_t bits = 0;
  for (int i = 0; i < kVectors; ++i) {
    bits |= static_cast<uint32_t>(_mm256_movemask_ps(mask[i])) << (i * kLanes);
  }
  return bits;
}

inline Words multiply_wide(const Words& words, uint32_t factor) {
  return _mm256_mul_epu32(words, Words(factor));
}

inline Words high_halves(const Words& words) {
  return _mm256_srli_epi64(words, 32);
}

inline uint32_t interleaved_bits_below(const std::array<Words, 4>& words, uint32_t limit) {
  // There is no unsigned comparison, so both sides move to the signed range.
  const auto below = [=](__m256i first, __m256i second) {
    const __m256i pairs = _mm256_blend_epi32(first, _mm256_slli_epi64(second, 32), 0b10101010);
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int32_t>(limit ^ 0x80000000U)),
                              _mm256_xor_si256(pairs, _mm256_set1_epi32(INT32_MIN)));
  };
  const __m256i low = below(words[0], words[1]);
  const __m256i high = below(words[2], words[3]);
  const __m256i lanes =
      _mm256_packs_epi32(_mm256_unpacklo_epi64(low, high), _mm256_unpackhi_epi64(low, high));
  return _mm_movemask_epi8(
      _mm_packs_epi16(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1)));
}

// A shuffle reads 16 entries, and gives 0 for an index with its top bit set. The saturating add
// sets that bit for every index outside the current 16.
inline Bytes look_up(const std::array<uint8_t, 256>& table, const Bytes& indices) {
  __m256i found = _mm256_setzero_si256();
  __m256i remaining = indices;
  for (size_t first = 0; first < table.size(); first += 16) {
    const __m256i entries = _mm256_broadcastsi128_si256(load_16_bytes(&table[first]));
    const __m256i selected = _mm256_adds_epu8(remaining, _mm256_set1_epi8(0x70));
    found = _mm256_or_si256(found, _mm256_shuffle_epi8(entries, selected));
    remaining = _mm256_sub_epi8(remaining, _mm256_set1_epi8(16));
  }
  return found;
}

inline Shorts widen_to_shorts(const int8_t* source) {
  return _mm256_cvtepi8_epi16(load_16_bytes(source));
}

inline Shorts interleave_to_shorts(const int8_t* first, const int8_t* second) {
  return _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(load_8_bytes(first), load_8_bytes(second)));
}

// The byte form of this instruction would be twice as fast, but it saturates.
inline Ints multiply_add_pairs(const Shorts& a, const Shorts& b) {
  return _mm256_madd_epi16(a, b);
}

inline int32_t sum_lanes(const Ints& values) {
  const __m128i four =
      _mm_add_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
  const __m128i two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
  return _mm_cvtsi128_si32(_mm_add_epi32(two, _mm_srli_epi64(two, 32)));
}

inline int32_t largest_lane(const Ints& values) {
  const __m128i four =
      _mm_max_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
  const __m128i two = _mm_max_epi32(four, _mm_unpackhi_epi64(four, four));
  return _mm_cvtsi128_si32(_mm_max_epi32(two, _mm_srli_epi64(two, 32)));
}

inline void stream(const Bytes& bytes, uint8_t* target) {
  _mm256_stream_si256(reinterpret_cast<__m256i*>(target), bytes);
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

// The primitives of portable.h in AVX-512.
#pragma once

#include <array>
#include <bit>
#include <type_traits>

#include "kernels/simd/x86.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

inline __m256i load_32_bytes(const void* source) {
  return _mm256_loadu_si256(static_cast<const __m256i_u*>(source));
}

template <typename T>
__m512 widen_vector(const T* source) {
  if constexpr (std::is_same_v<T, float>) {
    return _mm512_loadu_ps(source);
  } else if constexpr (std::is_same_v<T, Half>) {
    return _mm512_cvtph_ps(load_32_bytes(source));
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(load_32_bytes(source)), 16));
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(load_16_bytes(source)));
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(load_16_bytes(source)));
  } else {
    static_assert(std::is_same_v<T, int32_t>);
    return _mm512_cvtepi32_ps(_mm512_loadu_si512(source));
  }
}

template <typename T>
Floats widen(const T* source) {
  return each_vector([=](int i) { return widen_vector(source + i * kLanes); });
}

// Each lane gets a copy of its word, and shifts its own code down. A permutation reads only the low
// four bits of an index, so it looks the code up.
inline Floats widen(const Int4Pair* source) {
  const __m512i words = _mm512_broadcast_i32x4(load_16_bytes(source));
  const __m512i down = _mm512_broadcast_i32x8(_mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
  const __m512 codes = _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1);
  return each_vector([=](int i) {
    const __m512i own_word =
        _mm512_mask_set1_epi32(_mm512_set1_epi32(2 * i), /*the upper lanes*/ 0xFF00, 2 * i + 1);
    return _mm512_permutexvar_ps(_mm512_srlv_epi32(_mm512_permutexvar_epi32(own_word, words), down),
                                 codes);
  });
}

// Overflow converts to INT32_MIN, which is right only for negative values.
inline __m512i saturate_to_int32(__m512 values) {
  const __mmask16 fits = _mm512_cmp_ps_mask(values, _mm512_set1_ps(0x1p31F), _CMP_LT_OQ);
  return _mm512_mask_cvtps_epi32(_mm512_set1_epi32(INT32_MAX), fits, values);
}

// Packing works within each 128-bit quarter, so the results need a permutation afterwards.
inline __m512i saturate_to_int16_quarters(const Floats& values) {
  const Floats capped = clamp_max(values, Floats(INT16_MAX));
  return _mm512_packs_epi32(_mm512_cvtps_epi32(capped[0]), _mm512_cvtps_epi32(capped[1]));
}

inline __m512i quarters_in_order(__m512i packed) {
  return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
}

// The high half of each lane is the result.
inline __m512i round_to_bfloat16_bits(__m512 values) {
  const __m512i bits = _mm512_castps_si512(values);
  const __mmask16 is_odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
  const __m512i ties_down = _mm512_add_epi32(bits, _mm512_set1_epi32(0x7FFF));
  return _mm512_mask_add_epi32(ties_down, is_odd, bits, _mm512_set1_epi32(0x8000));
}

// Saturates the result of a pack to int16, and stores it in order.
template <typename T>
void store_as_bytes(__m512i shorts, T* target) {
  const __m512i bytes = std::is_signed_v<T> ? _mm512_packs_epi16(shorts, shorts)
                                            : _mm512_packus_epi16(shorts, shorts);
  const __m512i in_order = _mm512_zextsi256_si512(_mm256_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13));
  store_32_bytes(_mm512_castsi512_si256(_mm512_permutexvar_epi32(in_order, bytes)), target);
}

template <typename T>
void narrow(const Floats& values, T* target) {
  if constexpr (std::is_same_v<T, float>) {
    for (int i = 0; i < kVectors; ++i) values[i].store(target + i * kLanes);
  } else if constexpr (std::is_same_v<T, int32_t>) {
    for (int i = 0; i < kVectors; ++i) {
      _mm512_storeu_si512(target + i * kLanes, saturate_to_int32(values[i]));
    }
  } else if constexpr (std::is_same_v<T, Half>) {
    for (int i = 0; i < kVectors; ++i) {
      store_32_bytes(_mm512_cvtps_ph(values[i], _MM_FROUND_TO_NEAREST_INT), target + i * kLanes);
    }
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const auto low = [&](int i) {
      return _mm512_srli_epi32(round_to_bfloat16_bits(values[i]), 16);
    };
    _mm512_storeu_si512(target, quarters_in_order(_mm512_packus_epi32(low(0), low(1))));
  } else if constexpr (std::is_same_v<T, int16_t>) {
    _mm512_storeu_si512(target, quarters_in_order(saturate_to_int16_quarters(values)));
  } else {
    store_as_bytes(saturate_to_int16_quarters(values), target);
  }
}

// NaN and overflow convert to INT32_MIN, whose low bits are 0.
template <typename T>
bool narrow_fixed_point(const Floats& values, T* target) {
  const __m512i first = _mm512_cvtps_epi32(values[0]);
  const __m512i second = _mm512_cvtps_epi32(values[1]);
  store_as_bytes(_mm512_packs_epi32(_mm512_srai_epi32(first, 16), _mm512_srai_epi32(second, 16)),
                 target);
  return _mm512_cmplt_epu16_mask(_mm512_min_epu16(first, second), _mm512_set1_epi32(kNearWhole)) ==
         0;
}

// A pack saturates, so it keeps the sign.
inline void narrow_with_signs(const Floats& codes, const Floats& signs, uint8_t* target) {
  const auto shorts_of = [](const Floats& lanes) {
    return _mm512_packs_epi32(_mm512_castps_si512(lanes[0]), _mm512_castps_si512(lanes[1]));
  };
  const Floats low_bits = codes & Floats(std::bit_cast<float>(0x7F));
  const __m512i sign_bits = _mm512_slli_epi16(_mm512_srli_epi16(shorts_of(signs), 15), 7);
  store_as_bytes(_mm512_or_si512(shorts_of(low_bits), sign_bits), target);
}

template <typename T>
Floats round_to(const Floats& values) {
  return each_vector([&](int i) -> __m512 {
    if constexpr (std::is_same_v<T, Half>) {
      return _mm512_cvtph_ps(_mm512_cvtps_ph(values[i], _MM_FROUND_TO_NEAREST_INT));
    } else if constexpr (std::is_same_v<T, BFloat16>) {
      return _mm512_castsi512_ps(
          _mm512_and_si512(round_to_bfloat16_bits(values[i]), _mm512_set1_epi32(~0xFFFF)));
    } else {
      return values[i];
    }
  });
}

inline Floats replace_nan(const Floats& values, float replacement) {
  return each_vector([&](int i) {
    const __mmask16 is_number = _mm512_cmp_ps_mask(values[i], values[i], _CMP_ORD_Q);
    return _mm512_mask_mov_ps(_mm512_set1_ps(replacement), is_number, values[i]);
  });
}

inline Floats swap_pairs(const Floats& values) {
  return each_vector([&](int i) { return _mm512_permute_ps(values[i], _MM_SHUFFLE(2, 3, 0, 1)); });
}

inline Floats low_bits_as_exponent(const Floats& values) {
  return each_vector([&](int i) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(values[i]), 23));
  });
}

inline Floats keep_by_bits(const Floats& values, uint32_t bits) {
  return each_vector([&](int i) { return _mm512_maskz_mov_ps(bits >> (i * kLanes), values[i]); });
}

inline uint32_t bits_within(const Floats& values, float low, float high) {
  const auto within = [&](int i) -> uint32_t {
    const __mmask16 above = _mm512_cmp_ps_mask(values[i], _mm512_set1_ps(low), _CMP_GE_OQ);
    return _mm512_mask_cmp_ps_mask(above, values[i], _mm512_set1_ps(high), _CMP_LT_OQ);
  };
  return within(0) | within(1) << kLanes;
}

inline Words multiply_wide(const Words& words, uint32_t factor) {
  return _mm512_mul_epu32(words, Words(factor));
}

// A shuffle, since only one port shifts vectors of this width.
inline Words high_halves(const Words& words) {
  return _mm512_shuffle_epi32(words, _MM_PERM_CDAB);
}

inline uint32_t interleaved_bits_below(const std::array<Words, 4>& words, uint32_t limit) {
  const auto pairs = [&](int i) {
    return _mm512_mask_shuffle_epi32(words[i], 0xAAAA, words[i + 1], _MM_PERM_CDAB);
  };
  const auto below = [&](int64_t lane) -> uint32_t {
    const Words in_order = Words(_mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11)) + Words(lane);
    return _mm512_cmplt_epu32_mask(_mm512_permutex2var_epi64(pairs(0), in_order, pairs(2)),
                                   _mm512_set1_epi32(static_cast<int32_t>(limit)));
  };
  return below(0) | below(4) << 16;
}

// A shuffle reads 16 entries, by the low half of each index.
inline Bytes look_up(const std::array<uint8_t, 256>& table, const Bytes& indices) {
  const __m512i low = _mm512_and_si512(indices, _mm512_set1_epi8(15));
  const __m512i high = _mm512_xor_si512(indices, low);
  __m512i found = _mm512_setzero_si512();
  for (size_t first = 0; first < table.size(); first += 16) {
    const __m512i entries = _mm512_broadcast_i32x4(load_16_bytes(&table[first]));
    const __mmask64 here = _mm512_cmpeq_epi8_mask(high, _mm512_set1_epi8(static_cast<char>(first)));
    found = _mm512_mask_shuffle_epi8(found, here, entries, low);
  }
  return found;
}

inline Shorts widen_to_shorts(const int8_t* source) {
  return _mm512_cvtepi8_epi16(load_32_bytes(source));
}

inline Shorts interleave_to_shorts(const int8_t* first, const int8_t* second) {
  const __m128i a = load_16_bytes(first);
  const __m128i b = load_16_bytes(second);
  return _mm512_cvtepi8_epi16(_mm256_set_m128i(_mm_unpackhi_epi8(a, b), _mm_unpacklo_epi8(a, b)));
}

inline Ints multiply_add_pairs(const Shorts& a, const Shorts& b) {
  return _mm512_madd_epi16(a, b);
}

inline int32_t sum_lanes(const Ints& values) {
  return _mm512_reduce_add_epi32(values);
}

inline int32_t largest_lane(const Ints& values) {
  return _mm512_reduce_max_epi32(values);
}

inline void stream(const Bytes& bytes, uint8_t* target) {
  _mm512_stream_si512(reinterpret_cast<__m512i*>(target), bytes);
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

// What avx2.h and avx512.h share. No other files use intrinsics.
#pragma once

#include <immintrin.h>

#include "kernels/simd/types.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

template <typename Function>
Floats each_vector(Function make) {
  Floats values;
  for (int i = 0; i < kVectors; ++i) values[i] = make(i);
  return values;
}

inline Floats fused_multiply_add(const Floats& a, const Floats& b, const Floats& c) {
  return fmadd(a, b, c);
}

inline __m128i load_8_bytes(const void* source) {
  return _mm_loadl_epi64(static_cast<const __m128i_u*>(source));
}

inline __m128i load_16_bytes(const void* source) {
  return _mm_loadu_si128(static_cast<const __m128i_u*>(source));
}

inline void store_32_bytes(__m256i bytes, void* target) {
  _mm256_storeu_si256(static_cast<__m256i_u*>(target), bytes);
}

// Four perfect shuffles transpose 16 by 16 bytes, and each 128-bit half holds one such square.
inline void transpose_patch(const int8_t* source, int64_t source_stride, int8_t* target,
                            int64_t target_stride) {
  __m256i rows[16];
  for (int i = 0; i < 16; ++i) {
    rows[i] = _mm256_set_m128i(load_16_bytes(source + (i + 16) * source_stride),
                               load_16_bytes(source + i * source_stride));
  }
#pragma GCC unroll 4
  for (int shuffle = 0; shuffle < 4; ++shuffle) {
    __m256i shuffled[16];
    for (int i = 0; i < 8; ++i) {
      shuffled[2 * i] = _mm256_unpacklo_epi8(rows[i], rows[i + 8]);
      shuffled[2 * i + 1] = _mm256_unpackhi_epi8(rows[i], rows[i + 8]);
    }
    for (int i = 0; i < 16; ++i) rows[i] = shuffled[i];
  }
  for (int i = 0; i < 16; ++i) store_32_bytes(rows[i], target + i * target_stride);
}

inline void finish_streaming() {
  _mm_sfence();
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

// Sums of four byte products in one instruction. Not every processor with AVX-512 has it, so only a
// job that was told so may call these.
#pragma once

#include <algorithm>
#include <numeric>

#include "kernels/simd/avx512.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

inline constexpr int64_t kQuad = 4;

// Lane i gains the four products of its bytes, and wraps. The instruction is spelled out, since the
// compiler must not think that it may use it elsewhere.
inline __m512i add_quad_products(__m512i sums, __m512i unsigned_bytes, __m512i signed_bytes) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
  return sums;
}

// `start` plus all the lanes. It wraps, as they do.
inline int32_t add_lanes(int32_t start, __m512i sums) {
  std::array<uint32_t, Ints::size()> lanes;
  Ints(sums).store(lanes.data());
  return static_cast<int32_t>(
      std::accumulate(lanes.begin(), lanes.end(), static_cast<uint32_t>(start)));
}

// The bytes plus 128. It reads only the first `count` of them, and the others give 128.
inline __m512i load_as_unsigned(const int8_t* bytes, int64_t count) {
  const __m512i loaded = count >= Bytes::size()
                             ? _mm512_loadu_si512(bytes)
                             : _mm512_maskz_loadu_epi8((uint64_t{1} << count) - 1, bytes);
  return _mm512_xor_si512(loaded, _mm512_set1_epi8(INT8_MIN));
}

// From four rows of 64 bytes to 64 lanes, each with the four bytes of a column. The order of the
// columns is the one that restore_column_order undoes.
inline void interleave_rows(const __m512i* rows, __m512i* quads) {
  const __m512i low[2] = {_mm512_unpacklo_epi8(rows[0], rows[1]),
                          _mm512_unpacklo_epi8(rows[2], rows[3])};
  const __m512i high[2] = {_mm512_unpackhi_epi8(rows[0], rows[1]),
                           _mm512_unpackhi_epi8(rows[2], rows[3])};
  quads[0] = _mm512_unpacklo_epi16(low[0], low[1]);
  quads[1] = _mm512_unpackhi_epi16(low[0], low[1]);
  quads[2] = _mm512_unpacklo_epi16(high[0], high[1]);
  quads[3] = _mm512_unpackhi_epi16(high[0], high[1]);
}

// For 64 sums. It transposes their 16 runs of four, seen as a square.
inline void restore_column_order(int32_t* sums) {
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < i; ++j)
      std::swap_ranges(sums + 16 * i + 4 * j, sums + 16 * i + 4 * j + 4, sums + 16 * j + 4 * i);
  }
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

// What kernels are written in: loops over blocks of 32 elements, held as float32.
#pragma once

#include <array>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>

#if defined(CPU_CAPABILITY_AVX512)
#include "kernels/simd/avx512.h"
#elif defined(CPU_CAPABILITY_AVX2)
#include "kernels/simd/avx2.h"
#elif defined(CPU_CAPABILITY_DEFAULT)
#include "kernels/simd/portable.h"
#else
#error "this build has no primitives"
#endif

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// Elements [start, start + size) of an array. Only the last block of a range is short.
struct Block {
  int64_t start;
  int64_t size;
};

// One body serves the main loop and the tail. Flattening folds the size tests out of the former,
// and taking the body by value lets its captures stay in registers.
template <typename Body>
[[gnu::flatten]] void for_each_block(Range range, Body body) {
  int64_t start = range.begin;
  for (; start + kBlock <= range.end; start += kBlock) body(Block{start, kBlock});
  if (start < range.end) body(Block{start, range.end - start});
}

inline Floats nan_to_zero(const Floats& values) {
  return replace_nan(values, 0);
}

// Processors disagree on the sign and payload of a computed NaN.
inline Floats with_canonical_nan(const Floats& values) {
  return replace_nan(values, std::numeric_limits<float>::quiet_NaN());
}

// Lanes past the end of a short block are zero.
template <typename T>
Floats load(const T* array, Block block) {
  if (block.size == kBlock) return widen(array + block.start);
  std::array<T, kBlock> padded{};
  std::memcpy(padded.data(), array + block.start, block.size * sizeof(T));
  return widen(padded.data());
}

inline constexpr int64_t kCacheLine = 64;

// The address need not lie in the array.
inline void prefetch(const void* array, int64_t bytes_ahead) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(array) + bytes_ahead;
  __builtin_prefetch(reinterpret_cast<void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

// For a large array that is read once, in order. The processor's own prefetcher stops at each page
// boundary, which costs a quarter of the speed.
template <typename T>
Floats load_and_prefetch(const T* array, Block block) {
  constexpr int64_t kDistance = 2048;
  for (int64_t line = 0; line < kBlock * int64_t{sizeof(T)}; line += kCacheLine) {
    prefetch(array + block.start, kDistance + line);
  }
  return load(array, block);
}

// Rounds to nearest, ties to even. Integers saturate, and take NaN as 0.
template <typename T>
void store(const Floats& values, T* array, Block block) {
  const Floats settled = std::is_integral_v<T> ? nan_to_zero(values) : with_canonical_nan(values);
  if (block.size == kBlock) return narrow(settled, array + block.start);
  std::array<T, kBlock> padded;
  narrow(settled, padded.data());
  std::memcpy(array + block.start, padded.data(), block.size * sizeof(T));
}

// Two four-bit codes in two's complement, the earlier one in the low bits. Blocks of them start
// and end on even elements.
using Int4Pair = c10::quint4x2;

inline Floats load(const Int4Pair* array, Block block) {
  std::array<int8_t, kBlock> codes{};
  for (int64_t i = 0; i < block.size; ++i) {
    const int nibble = array[(block.start + i) / 2].val_ >> (i % 2 * 4) & 15;
    codes[i] = static_cast<int8_t>((nibble ^ 8) - 8);
  }
  return widen(codes.data());
}

inline void store(const Floats& values, Int4Pair* array, Block block) {
  std::array<int8_t, kBlock> codes;
  narrow(clamp(nan_to_zero(values), Floats(-8), Floats(7)), codes.data());
  for (int64_t i = 0; i < block.size / 2; ++i) {
    array[block.start / 2 + i].val_ = (codes[2 * i] & 15) | (codes[2 * i + 1] & 15) << 4;
  }
}

// Calls `body` with the buffer's data as a pointer to whichever of the types it holds.
template <typename T, typename... Others, typename Buffer, typename Body>
void with_type(const Buffer& buffer, const Body& body) {
  using Element = std::conditional_t<std::is_same_v<Buffer, Source>, const T, T>;
  if (buffer.type == c10::CppTypeToScalarType<T>::value) {
    body(static_cast<Element*>(buffer.data));
  } else if constexpr (sizeof...(Others) > 0) {
    with_type<Others...>(buffer, body);
  } else {
    std::abort();  // the operators' checks admit no other type
  }
}

template <typename Buffer, typename Body>
void with_float_type(const Buffer& buffer, const Body& body) {
  with_type<float, Half, BFloat16>(buffer, body);
}

template <typename Pointer>
using Pointee = std::remove_const_t<std::remove_pointer_t<Pointer>>;

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

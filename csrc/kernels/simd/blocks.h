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

// The order of the additions is the same in every build.
inline float sum_of(const Floats& values) {
  std::array<float, kBlock> lanes;
  values.store(lanes.data());
#pragma GCC unroll 5
  for (int width = kBlock / 2; width > 0; width /= 2) {
    for (int i = 0; i < width; ++i) lanes[i] += lanes[i + width];
  }
  return lanes[0];
}

// The lanes past the end of a short block become +0.
inline Floats within(Block block, const Floats& values) {
  return block.size == kBlock ? values : keep_by_bits(values, (1U << block.size) - 1);
}

// Lanes past the end of a short block are zero.
template <typename T>
Floats load(const T* array, Block block) {
  if (block.size == kBlock) return widen(array + block.start);
  std::array<T, kBlock> padded{};
  std::memcpy(padded.data(), array + block.start, block.size * sizeof(T));
  return widen(padded.data());
}

inline Floats load(const Int4Pair* array, Block block) {
  if (block.size == kBlock) return widen(array + (block.start >> 1));
  std::array<Int4Pair, kBlock / 2> padded{};
  std::memcpy(padded.data(), array + (block.start >> 1), block.size / 2);
  return widen(padded.data());
}

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kPrefetchedBytes = 4096;

// Into the second-level cache. The address need not lie in the array.
inline void prefetch(const void* array, int64_t bytes_ahead) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(array) + bytes_ahead;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<void*>(address), 0, 2);
}

// Fetches the block that lies this many elements after the given one.
template <typename T>
void prefetch_block(const T* array, Block block, int64_t elements_ahead) {
  constexpr int64_t kBits = std::is_same_v<T, Int4Pair> ? 4 : 8 * sizeof(T);
  for (int64_t line = 0; line < kBlock * kBits / 8; line += kCacheLine) {
    prefetch(array, ((block.start + elements_ahead) * kBits >> 3) + line);
  }
}

// For a large array that is read once, in order. The processor's own prefetcher stops at each page
// boundary, which costs a quarter of the speed.
template <typename T>
Floats load_and_prefetch(const T* array, Block block) {
  prefetch_block(array, block, kPrefetchedBytes / sizeof(T));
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

// Packs a block of bytes two to a byte, with the first in the low nibble. `to_nibbles` takes two
// neighbours as one word, and returns them with each one's nibble in the low bits of its byte.
template <typename ToNibbles>
void store_nibbles(const void* bytes, uint8_t* array, Block block, ToNibbles to_nibbles) {
  std::array<uint16_t, kBlock / 2> pairs;
  std::array<uint8_t, kBlock / 2> packed;
  std::memcpy(pairs.data(), bytes, kBlock);
#pragma GCC unroll 1  // g++ vectorizes the loop, but not its unrolled copies
  for (int i = 0; i < kBlock / 2; ++i) {
    const uint16_t nibbles = to_nibbles(pairs[i]);
    packed[i] = nibbles | nibbles >> 4;
  }
  std::memcpy(array + (block.start >> 1), packed.data(), block.size / 2);
}

inline void store(const Floats& values, Int4Pair* array, Block block) {
  std::array<int8_t, kBlock> codes;
  narrow(clamp(nan_to_zero(values), Floats(-8), Floats(7)), codes.data());
  store_nibbles(codes.data(), reinterpret_cast<uint8_t*>(array), block,
                [](uint16_t pair) { return pair & 0x0F0F; });
}

// An array that a kernel writes once, in order. One that no cache would hold is written past them,
// which saves reading it first.
template <typename T>
class Output {
 public:
  Output(T* array, int64_t elements_of_this_thread)
      : array_(array), streams_(elements_of_this_thread * sizeof(T) >= kStreamingBytes) {}

  void write(const Floats& values, Block block) const {
    auto* bytes = reinterpret_cast<uint8_t*>(array_ + block.start);
    if (!streams_ || block.size < kBlock || reinterpret_cast<uintptr_t>(bytes) % kCacheLine != 0)
      return store(values, array_, block);
    alignas(kCacheLine) std::array<T, kBlock> narrowed;
    store(values, narrowed.data(), {0, kBlock});
    for (size_t i = 0; i < sizeof narrowed; i += Bytes::size())
      stream(Bytes::loadu(&narrowed[i / sizeof(T)]), bytes + i);
  }

  // After the last write.
  void finish() const {
    if (streams_) finish_streaming();
  }

 private:
  static constexpr size_t kStreamingBytes = 8 << 20;

  T* array_;
  bool streams_;
};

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

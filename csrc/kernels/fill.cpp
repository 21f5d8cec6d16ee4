#include "kernels/fill.h"

#include <algorithm>

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
namespace {

constexpr int64_t kVectorBytes = Bytes::size();

// Streaming stores win only well past the last-level cache; inside it they are slower.
constexpr int64_t kStreamingBytes = int64_t{32} << 20;

// The element repeated over two vectors, so that a vector can be read from any phase.
using Pattern = std::array<uint8_t, 2 * kVectorBytes>;

// At least a vector long. Two unaligned stores cover the ends, aligned ones the rest.
void fill_contiguous(uint8_t* target, int64_t bytes, const Pattern& pattern) {
  Bytes::loadu(pattern.data()).store(target);
  Bytes::loadu(pattern.data()).store(target + bytes - kVectorBytes);

  const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(target) % kVectorBytes);
  const Bytes vector = Bytes::loadu(pattern.data() + head);
  const int64_t last = bytes - kVectorBytes;
  if (bytes >= kStreamingBytes) {
    for (int64_t i = head; i <= last; i += kVectorBytes) stream(vector, target + i);
    finish_streaming();
  } else {
#pragma GCC unroll 4
    for (int64_t i = head; i <= last; i += kVectorBytes) vector.store(target + i);
  }
}

uint8_t* address_of_row(const Fill& job, int64_t row) {
  uint8_t* address = job.data;
  for (int i = 1; i < job.rank; ++i) {
    address += row % job.dimensions[i].size * job.dimensions[i].stride;
    row /= job.dimensions[i].size;
  }
  return address;
}

template <int64_t Width>
void fill(const Fill& job, Range elements) {
  Pattern pattern;
  for (size_t i = 0; i < pattern.size(); i += Width) {
    std::memcpy(&pattern[i], job.element.data(), Width);
  }
  const auto [row_size, stride] = job.dimensions[0];
  for (int64_t start = elements.begin; start < elements.end;) {
    const int64_t column = start % row_size;
    const int64_t count = std::min(elements.end - start, row_size - column);
    uint8_t* target = address_of_row(job, start / row_size) + column * stride;
    if (stride == Width && count * Width >= kVectorBytes) {
      fill_contiguous(target, count * Width, pattern);
    } else {
      for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * stride, pattern.data(), Width);
    }
    start += count;
  }
}

}  // namespace

template <Isa>
void Fill::run(Range elements) const {
  switch (width) {
    case 1:
      return fill<1>(*this, elements);
    case 2:
      return fill<2>(*this, elements);
    case 4:
      return fill<4>(*this, elements);
    case 8:
      return fill<8>(*this, elements);
    default:
      return fill<16>(*this, elements);
  }
}

template void Fill::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

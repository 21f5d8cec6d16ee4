// The packed mask format: bit i % 8 of byte i / 8 stands for row-major element i.
#pragma once

#include <c10/core/SymInt.h>

#include "products/call.h"

namespace npu_emu {

// Masks are padded to a multiple of this many bytes.
inline constexpr int64_t kMaskAlignment = 16;
inline constexpr int64_t kPaddingBits = 8 * kMaskAlignment - 1;
inline constexpr int64_t kMaxMaskBits = INT64_MAX - kPaddingBits;

inline c10::SymInt mask_bytes(const c10::SymInt& elements) {
  TORCH_CHECK(elements.maybe_as_int().value_or(0) <= kMaxMaskBits, "npu_emu: ", elements,
              " elements are too many for a mask");
  return (elements + kPaddingBits) / (8 * kMaskAlignment) * kMaskAlignment;
}

inline void check_probability(const Call& call, double prob) {
  call.require(0 <= prob && prob <= 1, "prob is ", prob, ", expected 0 to 1");
}

}  // namespace npu_emu

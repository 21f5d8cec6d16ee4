// The packed mask format: bit i % 8 of byte i / 8 stands for row-major element i.
#pragma once

#include "ops/support/checks.h"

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

inline constexpr const char* kCountableShapes =
    ", expected no negative size, and at most 2^63 - 128 elements";

// Returns nullopt if a size is negative, or if there are too many elements for a mask.
inline std::optional<c10::SymInt> count_elements(c10::SymIntArrayRef shape) {
  c10::SymInt elements = 1;
  for (const c10::SymInt& size : shape) {
    const int64_t so_far = elements.maybe_as_int().value_or(0);
    const int64_t factor = size.maybe_as_int().value_or(0);
    if (!may_hold(size.sym_ge(0)) || (factor > 0 && so_far > kMaxMaskBits / factor)) return {};
    elements *= size;
  }
  return elements;
}

}  // namespace npu_emu

// The packed mask format: bit i % 8 of byte i / 8 stands for row-major element i.
#pragma once

#include <c10/core/SymInt.h>

#include "products/call.h"

namespace npu_emu {

// Masks are padded to a multiple of 128 bits.
inline c10::SymInt mask_bytes(const c10::SymInt& elements) {
  const auto known = elements.maybe_as_int();
  const bool would_overflow = known && *known > INT64_MAX - 127;
  return (would_overflow ? (elements - 1) / 128 + 1 : (elements + 127) / 128) * 16;
}

inline void check_probability(const Call& call, double prob) {
  call.require(0 <= prob && prob <= 1, "prob is ", prob, ", expected 0 to 1");
}

}  // namespace npu_emu

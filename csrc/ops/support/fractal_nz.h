// The rules for a weight in FRACTAL_NZ.
#pragma once

#include "dispatch/body.h"
#include "ops/support/formats.h"

namespace npu_emu {

inline bool holds_fractal_nz(const c10::IValue& weight) {
  return is_fractal_nz(weight.toTensor());
}

// Returns the members of `products` on which a cast really gives FRACTAL_NZ. If the running product
// would be one with allow_internal_format, this warns once that it would then refuse the call.
Products refusing_fractal_nz(Products products, std::string_view reason);

// Requires `holds` on those products, for a weight that is marked as FRACTAL_NZ.
inline void require_of_fractal_nz(Call& call, Products products, bool holds, const char* reason) {
  if (!holds) call.require_on(refusing_fractal_nz(products, reason), false, reason);
}

inline constexpr const char* kTooNarrowForFractalNz =
    "a weight in FRACTAL_NZ has K or N equal to 1, expected more. Leave it in format ND";

inline bool is_too_narrow_for_fractal_nz(const Tensor& weight) {
  return weight.dim() >= 2 && (weight.size(-2) == 1 || weight.size(-1) == 1);
}

}  // namespace npu_emu

#pragma once

namespace npu_emu {

inline constexpr const char* kProbabilities = ", expected 0 to 1";

// False for NaN.
inline bool is_probability(double prob) {
  return 0 <= prob && prob <= 1;
}

}  // namespace npu_emu

#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// out = bit ? x * factor, rounded to x's type : +0. `out` may be `x`. See Note [Jobs].
struct ApplyMask {
  Source x;
  const uint8_t* mask;  // padded to a multiple of kRangeAlignment bits
  float factor;
  Target out;
  bool multiplies = false;  // by the bit, so that a dropped NaN, infinity or sign leaves a trace

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

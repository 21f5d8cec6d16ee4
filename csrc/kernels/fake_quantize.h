#pragma once

#include "kernels/channels.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// Quantize then Dequantize, in one pass. See Note [Jobs].
struct FakeQuantize {
  Source x;
  Target out;  // of x's type
  Channels channels;
  int64_t lowest_code;
  int64_t highest_code;
  uint8_t* in_range;  // a packed mask of the codes that were neither saturated nor NaN, or null

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

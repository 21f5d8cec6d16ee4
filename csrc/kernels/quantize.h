#pragma once

#include "kernels/channels.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// Whose rounding to reproduce. Every rule saturates.
enum class Rule : uint8_t {
  kAscend,          // rne(x / scale + zero_point)
  kAscendMultiply,  // rne(x * scale + zero_point)
  kOneScalar,       // away(x / scale) + zero_point
  kOneNeon,         // rne(x * scale) + zero_point
  kNnapi,           // away(x * scale), within 127 of zero
};

// See Note [Jobs].
struct Quantize {
  Source x;
  Target codes;
  Channels channels;
  Rule rule;

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

#pragma once

#include "kernels/channels.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// Whose rounding to reproduce. Every one saturates. For a narrow float, rne() gives its nearest
// value.
enum class Rounding : uint8_t {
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
  Rounding rounding;

  template <Isa>
  void run(Range elements) const;
};

// aclnnCast. It does not saturate 8-bit floats, and it reaches 4-bit ones through bfloat16.
struct CastToNarrowFloat {
  Source x;
  Target codes;

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

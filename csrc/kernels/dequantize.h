#pragma once

#include "kernels/channels.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// values = (codes - zero_point) * scale. See Note [Jobs].
struct Dequantize {
  Source codes;
  Target values;
  Channels channels;

  template <Isa>
  void run(Range elements) const;
};

// From packed int4 to int8.
struct UnpackInt4 {
  const void* packed;
  int8_t* codes;

  template <Isa>
  void run(Range elements) const;
};

// weights = (codes + offset) * scale, rounded as the device rounds them in `type`.
struct DequantizeWeight {
  const int8_t* codes;
  float* weights;
  Channels channels;  // with offsets for zero points
  c10::ScalarType type;

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

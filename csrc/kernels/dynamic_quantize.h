#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// Quantizes each row symmetrically, by its own largest magnitude. See Note [Jobs].
struct DynamicQuantize {
  Source x;
  const float* smooth;  // a factor for each column, or null
  int64_t row_length;
  bool in_float16;  // the multiplication is done in float16, and ties round away from zero
  Target codes;
  float* scales;

  template <Isa>
  void run(Range rows) const;
};

}  // namespace npu_emu::kernels

#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// For each row v of x, or of x + addend: rstd = 1 / sqrt(mean(v * v) + epsilon), and
// y = v * rstd * factors. A float16 sum is rounded before it is normalized, and a bfloat16 sum is
// not. With an addend, v * rstd is rounded to y's type too. See Note [Jobs].
struct RmsNorm {
  Source x;
  const void* addend;  // of x's type, or null
  void* sum;           // likewise
  const float* factors;
  int64_t row_length;
  float epsilon;
  Target y;  // of x's type, or float32 with an addend
  float* rstd;

  template <Isa>
  void run(Range rows) const;
};

}  // namespace npu_emu::kernels

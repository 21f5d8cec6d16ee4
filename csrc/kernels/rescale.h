#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// From the int32 sums of a matmul to its row-major result.
//
//   acc     = sums + int_biases
//   int32:    acc
//   int8:     saturate(clamp(rne(acc * scales), -256, 255) + addends)
//   floating: acc * scales * row_scales + addends
struct Rescaling {
  Target out;
  int64_t columns;
  const float* scales;  // one for each column
  // One for each column too, and new ones after this many rows.
  const int32_t* int_biases;
  const float* addends;
  int64_t rows_per_bias;
  // Repeated down the rows.
  const float* row_scales;
  int64_t row_scale_count;
};

// For whole rows of sums, which it overwrites. See Note [Jobs].
struct Rescale {
  int32_t* sums;
  int64_t first_row;  // of the result
  Rescaling rescaling;

  template <Isa>
  void run(Range rows) const;
};

#ifdef CPU_CAPABILITY
inline namespace CPU_CAPABILITY {

// For one row's stretch of columns.
void rescale(const Rescaling& how, int32_t* sums, int64_t row, Range columns);

}  // namespace CPU_CAPABILITY
#endif

}  // namespace npu_emu::kernels

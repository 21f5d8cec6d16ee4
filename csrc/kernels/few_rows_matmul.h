#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// out = x @ weight + biases for a few rows of x, which reads the weight once and where it lies.
// Integer codes become (codes + offsets) * scales in registers, rounded as `precision` rounds them.
// Every build sums in one order. See Note [Jobs].
struct FewRowsMatmul {
  static constexpr int64_t kMaxRows = 32;
  static constexpr int64_t kGroupStep = 8;

  // Strides count elements, which are half a byte in int4. Unless the codes are int8, one of the
  // two strides is 1.
  struct Weight {
    Source elements;  // int8, int4, or of `precision`
    int64_t rows;
    int64_t columns;
    int64_t row_stride;
    int64_t column_stride;
    int64_t batch_stride = 0;
  };

  c10::ScalarType precision;  // float16 or bfloat16
  const float* x;             // contiguous, and exact in `precision`
  int64_t rows;
  Weight weight;
  Target out;                     // of `precision`, or float32
  const float* biases = nullptr;  // may be null

  // For codes: of `precision`, with a row for each group of the weight's rows.
  const void* scales = nullptr;
  const void* offsets = nullptr;   // may be null
  int64_t group_size = INT64_MAX;  // a multiple of kGroupStep, or all the rows

  // The range counts columns through all the batches. In int4 it starts on an even one.
  template <Isa>
  void run(Range all_columns) const;
};

}  // namespace npu_emu::kernels

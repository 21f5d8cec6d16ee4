#pragma once

#include "kernels/byte_matrix.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// The exact product of int8 matrices, scaled into a row-major result. See Note [Jobs].
//
//   acc     = left @ right + int_biases
//   int32:    acc
//   int8:     saturate(clamp(rne(acc * scales), -256, 255) + addends)
//   floating: acc * scales * row_scales + addends
struct Int8Matmul {
  // Up to this depth no sum of products overflows.
  static constexpr int64_t kMaxDepth = 131071;

  ByteMatrix left;  // with a column stride of 1
  ByteMatrix right;
  Target out;
  // One for each column.
  const int32_t* int_biases;
  const float* scales;
  const float* addends;
  // Repeated down the rows.
  const float* row_scales;
  int64_t row_scale_count;

  template <Isa>
  void run(Range columns) const;
};

}  // namespace npu_emu::kernels

#pragma once

#include "kernels/byte_matrix.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// out = x @ ((weight + offsets) * scales) + biases for a few rows, with the weight dequantized in
// registers and rounded as out's type rounds it. Every build sums in one order. See Note [Jobs].
struct WeightOnlyMatmul {
  static constexpr int64_t kMaxRows = 32;

  const float* x;  // row-major, and exact in out's type
  int64_t rows;
  ByteMatrix weight;
  // Of out's type, with a row for each group of the weight's rows. `offsets` may be null.
  const void* scales;
  const void* offsets;
  int64_t group_size;  // a multiple of 32, or all the rows
  const float* biases;
  Target out;

  template <Isa>
  void run(Range columns) const;
};

}  // namespace npu_emu::kernels

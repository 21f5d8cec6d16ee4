// What the loops behind Int8Matmul share.
#pragma once

#include "kernels/byte_matrix.h"
#include "kernels/rescale.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// One batch of the job.
struct Int8Batch {
  ByteMatrix left;
  ByteMatrix right;
  const Rescaling& rescaling;
  int64_t first_row;

  void finish(int32_t* sums, int64_t row, Range columns) const {
    rescale(rescaling, sums, first_row + row, columns);
  }
};

// It aborts in any build but AVX-512.
void multiply_with_vnni(const Int8Batch& matmul, Range columns);

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

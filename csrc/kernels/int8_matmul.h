#pragma once

#include "kernels/byte_matrix.h"
#include "kernels/rescale.h"

namespace npu_emu::kernels {

// The exact matmuls of batches of int8 matrices, rescaled. See Note [Jobs].
struct Int8Matmul {
  // Up to this depth no sum of products overflows.
  static constexpr int64_t kMaxDepth = 131071;

  // Up to this many rows, a row-major `right` is read once, where it lies.
  static constexpr int64_t kFewRows = 3;

  // How far a batch's matrices lie from the first ones.
  struct Offsets {
    int64_t left;
    int64_t right;
  };

  ByteMatrix left;  // with a column stride of 1
  ByteMatrix right;
  const Offsets* batches;
  Rescaling rescaling;
  bool uses_vnni = false;  // only in the AVX-512 build, and if one of right's strides is 1

  // The range counts columns through all the batches.
  template <Isa>
  void run(Range all_columns) const;
};

}  // namespace npu_emu::kernels

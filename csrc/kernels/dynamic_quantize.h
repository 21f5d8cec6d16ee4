// Symmetric quantizers that take each scale from the largest magnitude that it serves.
#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// A scale for each row. See Note [Jobs].
struct DynamicQuantize {
  enum class Method : uint8_t {
    kMultiply,           // by largest / peak
    kMultiplyInFloat16,  // the same, and ties round away from zero
    kDivide,             // by the scale
  };

  Source x;
  const float* smooth;  // a factor for each column, or null
  int64_t row_length;
  Method method;
  float largest;  // the value that each row's peak becomes
  Target codes;
  float* scales;

  template <Isa>
  void run(Range rows) const;
};

// A scale for each tile of a batch of matrices. The last tiles of a matrix may be smaller.
struct TileQuantize {
  struct Size {
    int64_t rows;
    int64_t columns;
  };

  Source x;
  Size matrix;
  Size tile;
  float largest;
  float ceiling;  // of a finite scale
  Target codes;
  float* scales;

  template <Isa>
  void run(Range tiles) const;
};

}  // namespace npu_emu::kernels

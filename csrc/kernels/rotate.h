#pragma once

#include <array>

#include "kernels/job.h"

namespace npu_emu::kernels {

// The rotary embedding: each pair (a, b) of a head becomes (a, b) * cos + (-b, a) * sin.
// See Note [Jobs].
struct Rotate {
  // Of the three dimensions that count the heads, outermost first.
  using Dimensions = std::array<int64_t, 3>;

  Dimensions sizes;
  int64_t head_size;      // even, and each head is contiguous
  bool pairs_neighbours;  // or else the two halves of a head
  Source x;
  Dimensions x_strides;
  Source cos;       // of x's type, or float32
  const void* sin;  // laid out as cos is
  Dimensions table_strides;
  void* out;  // contiguous, and of x's type

  template <Isa>
  void run(Range heads) const;
};

}  // namespace npu_emu::kernels

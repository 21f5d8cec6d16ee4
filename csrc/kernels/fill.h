#pragma once

#include <array>

#include "kernels/job.h"

namespace npu_emu::kernels {

// Writes one element's bytes to every element of a strided view. See Note [Jobs].
struct Fill {
  static constexpr int kMaxRank = 8;
  using Element = std::array<uint8_t, 16>;

  struct Dimension {
    int64_t size;
    int64_t stride;  // in bytes
  };

  uint8_t* data;
  std::array<Dimension, kMaxRank> dimensions;  // innermost first
  int rank;                                    // at least 1
  Element element;
  int64_t width;  // of an element, in bytes

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

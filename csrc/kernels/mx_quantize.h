#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// Microscaling: each group of elements along an axis shares a power of two. See Note [Jobs].
// x is [outer, length, inner], and the work is cut into its [outer, groups].
struct MxQuantize {
  enum class Rounding : uint8_t { kTiesToEven, kTiesAway, kDown };  // the last two for float4 only

  Source x;
  int64_t length;
  int64_t inner;
  int64_t group_size;
  bool clips;  // the exponent follows the peak's own, and is not the least at which the peak fits
  Rounding rounding;
  Target codes;
  uint8_t* scales;  // e8m0, as [outer, pairs of groups, inner, 2]. A spare one is not written.

  template <Isa>
  void run(Range groups) const;
};

}  // namespace npu_emu::kernels

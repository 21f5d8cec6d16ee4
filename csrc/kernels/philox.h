#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// Bit i is set if word i % 4 of Philox4x32-10 block i / 4 is below the threshold. See Note [Jobs].
struct PhiloxMask {
  uint64_t seed;    // the key
  uint64_t offset;  // the high half of every counter; the low half is the block's number
  uint32_t threshold;
  uint8_t* mask;

  // The range also ends on a multiple of kRangeAlignment.
  template <Isa>
  void run(Range bits) const;
};

}  // namespace npu_emu::kernels

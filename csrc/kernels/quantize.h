#pragma once

#include "kernels/channels.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// codes = saturate(rne(x / scale + zero_point)). See Note [Jobs].
struct Quantize {
  Source x;
  Target codes;
  Channels channels;

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

#pragma once

#include "kernels/channels.h"
#include "kernels/job.h"

namespace npu_emu::kernels {

// values = (codes - zero_point) * scale. See Note [Jobs].
struct Dequantize {
  Source codes;
  Target values;
  Channels channels;
  bool in_float16 = false;  // the difference is rounded to float16 too; for int8 to float16 only

  template <Isa>
  void run(Range elements) const;
};

}  // namespace npu_emu::kernels

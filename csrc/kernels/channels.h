#pragma once

#include <cstdint>

namespace npu_emu::kernels {

// A quantizer's parameters. Element i belongs to channel i / run % count.
struct Channels {
  const float* scales;
  const float* zero_points;
  int64_t count;
  int64_t run;
};

}  // namespace npu_emu::kernels

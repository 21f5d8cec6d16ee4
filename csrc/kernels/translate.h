#pragma once

#include <array>

#include "kernels/job.h"

namespace npu_emu::kernels {

// Maps each byte through a table. See Note [Jobs].
struct Translate {
  using Table = std::array<uint8_t, 256>;

  const uint8_t* source;
  uint8_t* target;
  Table table;

  template <Isa>
  void run(Range bytes) const;
};

}  // namespace npu_emu::kernels

#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// out = a * sigmoid(a) * b. In x, each run of a is followed by its run of b. See Note [Jobs].
struct Swiglu {
  Source x;
  int64_t run_length;
  void* out;  // of x's type

  template <Isa>
  void run(Range elements_of_out) const;
};

}  // namespace npu_emu::kernels

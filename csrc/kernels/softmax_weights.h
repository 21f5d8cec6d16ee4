#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// One step of a softmax that meets its keys a few at a time. For each row it raises `max` to the
// largest score, replaces each score by exp(score - max), and writes their sum. See Note [Jobs].
struct SoftmaxWeights {
  float* scores;
  int64_t row_length;
  float* max;  // finite on entry, unless an earlier score was not
  float* sums;

  template <Isa>
  void run(Range rows) const;
};

}  // namespace npu_emu::kernels

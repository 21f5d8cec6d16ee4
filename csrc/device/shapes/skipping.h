// The bridge's way under --shapes-only: it decides whether a call is computed, and makes the
// results of one that is not.
#pragma once

#include "device/shapes/inference.h"

namespace npu_emu::device {

struct WaysToRun {
  c10::function_ref<void()> compute;  // as the bridge does without --shapes-only
  RunKernel on_meta;
  RunKernel on_cpu;
  bool judges_itself;  // then run only one of the three ways, since each one judges
  c10::DeviceIndex card;
};

void run_or_skip(const Boxed& call, const WaysToRun& ways);

// For a tensor that a skipped call would have written.
void skip_write(const Tensor& tensor);

}  // namespace npu_emu::device

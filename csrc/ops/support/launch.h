// Runs a kernel job on torch's threads, in the build that suits the processor.
#pragma once

#include <c10/util/FunctionRef.h>

#include <algorithm>

#include "ops/support/instruction_set.h"

namespace npu_emu {

// How work is cut up: at multiples of `alignment`, into pieces no shorter than `grain`.
struct Split {
  int64_t alignment;
  int64_t grain;
};

// With fewer elements than this, one thread is done before a second one wakes.
inline constexpr int64_t kElementsPerThread = 32768;
inline constexpr Split kByElements{kernels::kRangeAlignment, kElementsPerThread};

// The least number of a matmul's multiplications that is worth another thread.
inline constexpr int64_t kMultipliesPerThread = 1 << 18;

constexpr Split by_rows_of(int64_t elements) {
  return {1, kElementsPerThread / std::max<int64_t>(elements, 1)};
}

void parallel_ranges(int64_t size, Split split, c10::function_ref<void(kernels::Range)> body);

template <typename Job>
void run_on_this_thread(const Job& job, kernels::Range range) {
  kernels::run_in_build(instruction_set(), job, range);
}

template <typename Job>
void launch(const Job& job, int64_t size, Split split = kByElements) {
  parallel_ranges(size, split, [&](kernels::Range range) { run_on_this_thread(job, range); });
}

}  // namespace npu_emu

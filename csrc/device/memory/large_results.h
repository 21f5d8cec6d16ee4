// The CPU's kernels allocate their own results. This lets the bridge learn of a large one before
// the host is asked for it.
#pragma once

#include <c10/util/FunctionRef.h>

namespace npu_emu::device {

// Wraps the CPU's allocator, for the rest of the process.
void watch_large_allocations();

// While one exists, each large allocation of this thread first calls `check` with its size.
class BeforeLargeAllocation {
 public:
  explicit BeforeLargeAllocation(c10::function_ref<void(size_t)> check);
  BeforeLargeAllocation(const BeforeLargeAllocation&) = delete;
  BeforeLargeAllocation& operator=(const BeforeLargeAllocation&) = delete;
  ~BeforeLargeAllocation();

 private:
  c10::function_ref<void(size_t)> outer_;
};

}  // namespace npu_emu::device

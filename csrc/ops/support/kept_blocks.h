// Memory for large results.
#pragma once

#include <c10/core/Allocator.h>

namespace npu_emu {

// From this size on, malloc takes each block from the operating system, which zeroes it first. That
// takes longer than most of our kernels.
inline constexpr size_t kMappedByMalloc = 32 << 20;

// Returns uninitialized memory. A few such blocks are kept when they are freed, and used again.
c10::DataPtr large_block(size_t bytes);

void free_kept_blocks();

}  // namespace npu_emu

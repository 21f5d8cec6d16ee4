// The host's pinned memory, from which a card can copy without a wait.
#pragma once

#include <ATen/core/CachingHostAllocator.h>

namespace npu_emu::device {

at::HostAllocator* pinned_allocator();
bool is_pinned(const void* data);

}  // namespace npu_emu::device

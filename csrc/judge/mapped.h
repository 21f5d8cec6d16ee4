// State that a run's processes keep in files, where they can share it and it outlives a crash.
#pragma once

#include <ATen/MapAllocator.h>

#include <atomic>
#include <memory>

namespace npu_emu {

// A new file holds zeros.
template <typename State>
std::shared_ptr<State> mapped(const std::string& path, bool creates) {
  const int flags = at::ALLOCATOR_MAPPED_SHARED | (creates ? 0 : at::ALLOCATOR_MAPPED_NOCREATE);
  const auto file = std::make_shared<at::MapAllocator>(path, flags, sizeof(State));
  return {file, static_cast<State*>(file->data())};
}

inline void grow_to(std::atomic<int64_t>& highest, int64_t value) {
  int64_t before = highest;
  while (before < value && !highest.compare_exchange_weak(before, value)) {
  }
}

}  // namespace npu_emu

#include "device/memory/pinned.h"

#include <c10/core/CPUAllocator.h>

#include <map>
#include <mutex>

namespace npu_emu::device {
namespace {

// Pinned memory is ordinary memory. Its blocks are listed only for is_pinned.
struct PinnedAllocator : at::HostAllocator {
  static PinnedAllocator& instance() {
    static auto& allocator = *new PinnedAllocator;
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    c10::DataPtr block = c10::GetCPUAllocator()->allocate(std::max<size_t>(bytes, 1));
    void* data = block.get();
    const std::lock_guard lock(mutex);
    blocks.emplace(data, std::move(block));
    return {data, data, release, c10::kCPU};
  }

  static void release(void* data) {
    const std::lock_guard lock(instance().mutex);
    instance().blocks.erase(data);
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }
  bool record_event(void* /*data*/, void* /*context*/, c10::Stream /*stream*/) override {
    return true;
  }
  void empty_cache() override {}
  at::HostStats get_stats() override { return {}; }
  void reset_accumulated_stats() override {}
  void reset_peak_stats() override {}

  std::mutex mutex;
  std::map<const void*, c10::DataPtr> blocks;
};

}  // namespace

at::HostAllocator* pinned_allocator() {
  return &PinnedAllocator::instance();
}

bool is_pinned(const void* data) {
  PinnedAllocator& allocator = PinnedAllocator::instance();
  const std::lock_guard lock(allocator.mutex);
  return allocator.blocks.count(data) > 0;
}

}  // namespace npu_emu::device

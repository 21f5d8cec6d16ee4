#include "device/memory/large_results.h"

#include <c10/core/CPUAllocator.h>

#include <utility>

namespace npu_emu::device {
namespace {

thread_local c10::function_ref<void(size_t)> current_check;

struct WatchedAllocator : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    constexpr size_t kWorthChecking = 1 << 20;
    if (const auto check = current_check; check && bytes >= kWorthChecking) {
      const BeforeLargeAllocation not_again(nullptr);
      check(bytes);
    }
    return usual->allocate(bytes);
  }

  c10::DeleterFnPtr raw_deleter() const override { return usual->raw_deleter(); }
  bool is_simple_data_ptr(const c10::DataPtr& data) const override {
    return usual->is_simple_data_ptr(data);
  }
  void copy_data(void* target, const void* source, size_t bytes) const override {
    usual->copy_data(target, source, bytes);
  }

  c10::Allocator* usual = c10::GetCPUAllocator();
};

}  // namespace

void watch_large_allocations() {
  c10::SetCPUAllocator(new WatchedAllocator);
}

BeforeLargeAllocation::BeforeLargeAllocation(c10::function_ref<void(size_t)> check)
    : outer_(std::exchange(current_check, check)) {}

BeforeLargeAllocation::~BeforeLargeAllocation() {
  current_check = outer_;
}

}  // namespace npu_emu::device

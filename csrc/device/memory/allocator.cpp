#include "device/memory/allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/version.h>

#include <cstring>

#include "device/device.h"
#include "device/memory/account.h"
#include "device/memory/large_results.h"
#include "device/memory/pages.h"
#include "device/memory/pinned.h"
#include "device/memory/whole_call.h"
#include "device/runtime/cards.h"
#include "device/shapes/uncomputed.h"
#include "dispatch/scratch.h"
#include "judge/active_recorders.h"
#include "judge/capturing.h"
#include "ops/support/formats.h"
#include "ops/support/kept_blocks.h"

namespace npu_emu::device {
namespace {

using c10::DeviceIndex;
using c10::CachingAllocator::Stat;

struct Block : Mark {
  Block(size_t bytes, DeviceIndex card) : card(card), size(bytes) {
    note_use();
    if (!is_scratch()) {
      charge();
    } else if (Scratch::current() != nullptr) {
      kept = Scratch::current()->kept;
      if (const int64_t charge = charge_for(size); must_fit_as_scratch(charge))
        require_room(card, charge);
    }
  }

  void charge() {
    if (size > 0 && !held && !is_on_host) held.emplace(card, charges_for(size));
    kept = nullptr;
  }

  DeviceIndex card;
  size_t size;
  std::optional<Charge> held;
  std::shared_ptr<void> kept;  // see Scratch
  int64_t capture = this_threads_capture() != nullptr ? this_threads_capture()->number : 0;
  c10::DataPtr host;
};

Block* block_of(const c10::Storage& storage) {
  return dynamic_cast<Block*>(Mark::of(storage));
}

c10::DataPtr pointer_to(std::unique_ptr<Block> block, c10::DataPtr host) {
  void* data = host.get();
  const c10::Device card = npu(block->card);
  block->host = std::move(host);
  return {data, static_cast<Mark*>(block.release()), Mark::destroy, card};
}

// malloc hands small blocks out again, which is faster than fresh pages are. Under --shapes-only
// every block starts as zeros.
c10::DataPtr host_memory(size_t bytes) {
  constexpr size_t kWorthMapping = 64 << 10;
  if (bytes >= (is_shapes_only() ? kWorthMapping : kMappedByMalloc)) return untouched_pages(bytes);
  c10::DataPtr host = c10::GetDefaultCPUAllocator()->allocate(bytes);
  if (is_shapes_only()) std::fill_n(static_cast<char*>(host.get()), bytes, 0);
  return host;
}

struct Allocator : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    auto block = std::make_unique<Block>(bytes, checked_card(-1));  // before the host is asked
    return pointer_to(std::move(block), host_memory(bytes));
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override { free_kept_blocks(); }
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex card) override {
    return statistics_of(card);
  }
  void resetAccumulatedStats(DeviceIndex card) override {
    reset_statistics(card, &Stat::reset_accumulated);
  }
  void resetPeakStats(DeviceIndex card) override { reset_statistics(card, &Stat::reset_peak); }

#if TORCH_VERSION_MINOR >= 10
  std::pair<size_t, size_t> getMemoryInfo(DeviceIndex card) override {
    return {free_memory(card), memory_of_card(current_scope().running())};
  }
#endif
};

}  // namespace

void register_allocators(int64_t bytes) {
  set_memory_of_cards(bytes);
  watch_large_allocations();
  OneKernel::charge = charge_if_scratch;
  c10::SetAllocator(c10::kPrivateUse1, device_allocator());
  at::setHostAllocator(c10::kPrivateUse1, pinned_allocator());
}

c10::Allocator* device_allocator() {
  static auto* allocator = new Allocator;
  return allocator;
}

c10::Storage new_storage(size_t bytes) {
  return {{}, static_cast<int64_t>(bytes), device_allocator(), /*resizable=*/true};
}

c10::DataPtr adopt(c10::DataPtr host, size_t bytes, DeviceIndex card) {
  return pointer_to(std::make_unique<Block>(bytes, card), std::move(host));
}

bool is_scratch() {
  const Scratch* scratch = Scratch::current();
  return (scratch != nullptr && (scratch->covers_judged_parts || Unjudged::is_active())) ||
         is_in_backward_with_workspace();
}

bool must_fit_as_scratch(int64_t bytes) {
  constexpr int64_t kWorthChecking = 1 << 20;
  return bytes >= kWorthChecking && !is_shapes_only() && Scratch::current() != nullptr &&
         !Scratch::current()->is_already_charged;
}

void charge_if_scratch(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_privateuseone() || is_wrapper(tensor) ||
      !tensor.has_storage())
    return;
  if (Block* block = block_of(tensor.storage())) block->charge();
}

int64_t capture_that_made(const c10::Storage& storage) {
  const Block* block = block_of(storage);
  return block != nullptr ? block->capture : 0;
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::DeviceGuard on_its_card(storage.device());
  c10::DataPtr resized = device_allocator()->allocate(bytes);
  const size_t kept = std::min(bytes, storage.nbytes());
  if (is_uncomputed(storage)) {
    resized.cast_context<Mark>(Mark::destroy)->is_uncomputed = true;
  } else if (kept > 0) {
    std::memcpy(resized.get(), storage.data(), kept);
  }
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}

}  // namespace npu_emu::device

#include "device/runtime/memory.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/version.h>

#include <cstring>
#include <map>
#include <mutex>

#include "device/device.h"
#include "device/runtime/cards.h"
#include "judge/active_recorders.h"
#include "judge/capturing.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

using c10::DeviceIndex;
using c10::CachingAllocator::format_size;
using c10::CachingAllocator::Stat;

int64_t bytes_per_card = 0;

int64_t capacity() {
  return memory_of_card(current_scope().running());
}

// What the device's allocator takes for a request.
int64_t charge_for(size_t bytes) {
  constexpr size_t kPadding = 32;
  constexpr size_t kStep = 512;
  constexpr size_t kBeyondAnyCard = size_t{1} << 62;
  if (bytes == 0) return 0;
  return static_cast<int64_t>((std::min(bytes, kBeyondAnyCard) + kPadding + kStep - 1) / kStep *
                              kStep);
}

// Cards differ in size, so each product has a cause of its own.
Reason out_of_memory(Product product, const std::string& message) {
  return {message, message, c10::str("the memory of ", name_of(product)),
          "Use smaller batches, checkpointing, or more cards."};
}

// The running product has room, but the others that are judged may not.
void report_growth(int64_t before, int64_t after) {
  const ActiveRecorders recorders;
  recorders.record_memory(after);
  for (const Product product : kEveryProduct.members()) {
    const int64_t room = memory_of_card(product);
    if (before > room || after <= room) continue;
    recorders.record(
        {Kind::kRefused, "memory",
         out_of_memory(product,
                       c10::str("NPU out of memory: the program needs more than this card's ",
                                format_size(room), "."))},
        {product});
  }
}

struct Account {
  std::mutex mutex;
  Stat bytes;
  Stat blocks;
  double fraction = 1;
};

Account& account_of(int card) {
  static auto& accounts = *new std::array<Account, kMaxCards>;  // tensors outlive static objects
  return accounts.at(checked_card(card));
}

struct Block : Mark {
  Block(size_t bytes, DeviceIndex card) : account(account_of(card)), charge(charge_for(bytes)) {
    note_use();
    if (charge == 0) return;
    const int64_t total = capacity();
    std::unique_lock lock(account.mutex);
    const int64_t before = account.bytes.current;
    const auto allowed = static_cast<int64_t>(static_cast<double>(total) * account.fraction);
    if (before + charge > allowed) {
      lock.unlock();
      raise_everywhere<c10::OutOfMemoryError>(
          "memory",
          out_of_memory(current_scope().running(),
                        c10::str("NPU out of memory. Tried to allocate ", format_size(charge),
                                 " (NPU ", static_cast<int>(card), "; ", format_size(total),
                                 " total capacity; ", format_size(before), " already allocated; ",
                                 format_size(allowed), " allowed)")));
    }
    account.bytes.increase(charge);
    account.blocks.increase(1);
    lock.unlock();
    report_growth(before, before + charge);
  }

  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  // A forked child's copy of the mutex may be locked for good.
  ~Block() override {
    if (charge == 0 || is_in_bad_fork()) return;
    const std::lock_guard lock(account.mutex);
    account.bytes.decrease(charge);
    account.blocks.decrease(1);
  }

  Account& account;
  int64_t charge;
  int64_t capture = this_threads_capture() != nullptr ? this_threads_capture()->number : 0;
  c10::DataPtr host;
};

c10::DataPtr pointer_to(std::unique_ptr<Block> block, c10::DataPtr host, DeviceIndex card) {
  void* data = host.get();
  block->host = std::move(host);
  return {data, static_cast<Mark*>(block.release()), Mark::destroy, npu(card)};
}

// Nothing is cached, so what is reserved is what is allocated.
struct Allocator : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    const DeviceIndex card = checked_card(-1);
    auto block = std::make_unique<Block>(bytes, card);  // before the host is asked
    return pointer_to(std::move(block), c10::GetCPUAllocator()->allocate(bytes), card);
  }

  void copy_data(void* target, const void* source, size_t bytes) const override {
    default_copy_data(target, source, bytes);
  }

  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex card) override {
    Account& account = account_of(card);
    const std::lock_guard lock(account.mutex);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocated_bytes[0] = stats.reserved_bytes[0] = stats.active_bytes[0] = account.bytes;
    stats.allocation[0] = stats.segment[0] = stats.active[0] = account.blocks;
    return stats;
  }

  void resetAccumulatedStats(DeviceIndex card) override { reset(card, &Stat::reset_accumulated); }
  void resetPeakStats(DeviceIndex card) override { reset(card, &Stat::reset_peak); }

#if TORCH_VERSION_MINOR >= 10
  std::pair<size_t, size_t> getMemoryInfo(DeviceIndex card) override {
    const int64_t total = capacity();
    return {std::max<int64_t>(total - getDeviceStats(card).allocated_bytes[0].current, 0), total};
  }
#endif

  static void reset(DeviceIndex card, void (Stat::*how)()) {
    Account& account = account_of(card);
    const std::lock_guard lock(account.mutex);
    (account.bytes.*how)();
    (account.blocks.*how)();
  }
};

// Ordinary memory, of which a list is kept.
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

void register_allocators(int64_t bytes) {
  bytes_per_card = bytes;
  c10::SetAllocator(c10::kPrivateUse1, device_allocator());
  at::setHostAllocator(c10::kPrivateUse1, &PinnedAllocator::instance());
}

c10::Allocator* device_allocator() {
  static auto* allocator = new Allocator;
  return allocator;
}

c10::DataPtr adopt(c10::DataPtr host, size_t bytes, DeviceIndex card) {
  return pointer_to(std::make_unique<Block>(bytes, card), std::move(host), card);
}

int64_t memory_of_card(Product product) {
  return bytes_per_card > 0 ? bytes_per_card : card_of(product).mebibytes << 20;
}

int64_t capture_that_made(const c10::Storage& storage) {
  const auto* block =
      dynamic_cast<const Block*>(storage.data_ptr().cast_context<Mark>(Mark::destroy));
  return block != nullptr ? block->capture : 0;
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::DeviceGuard on_its_card(storage.device());
  c10::DataPtr resized = device_allocator()->allocate(bytes);
  if (const size_t kept = std::min(bytes, storage.nbytes()); kept > 0) {
    std::memcpy(resized.get(), storage.data(), kept);
  }
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}

void set_memory_fraction(double fraction, int card) {
  TORCH_CHECK_VALUE(0 <= fraction && fraction <= 1, "fraction is ", fraction, ", expected 0 to 1");
  Account& account = account_of(card);
  const std::lock_guard lock(account.mutex);
  account.fraction = fraction;
}

c10::Allocator* pinned_allocator() {
  return &PinnedAllocator::instance();
}

bool is_pinned(const void* data) {
  PinnedAllocator& allocator = PinnedAllocator::instance();
  const std::lock_guard lock(allocator.mutex);
  return allocator.blocks.count(data) > 0;
}

}  // namespace npu_emu::device

#include "capi/memory.h"

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>

#include "capi/status.h"

namespace npu_emu::capi {
namespace {

constexpr size_t kAlignment = 64;

struct Block {
  std::shared_ptr<void> memory;
  size_t size;
};

struct Blocks {
  std::mutex mutex;
  std::map<uintptr_t, Block, std::greater<>> by_start;
};

// Never destroyed: a program may free its memory while it exits.
Blocks& blocks() {
  static Blocks& instance = *new Blocks;
  return instance;
}

}  // namespace

void* allocate_block(size_t size) {
  void* start = nullptr;
  if (posix_memalign(&start, kAlignment, size) != 0) throw std::bad_alloc();
  Block block{{start, std::free}, size};
  const std::lock_guard lock(blocks().mutex);
  blocks().by_start.emplace(reinterpret_cast<uintptr_t>(start), std::move(block));
  return start;
}

void free_block(void* start) {
  require_pointer(start, "ptr");
  const std::lock_guard lock(blocks().mutex);
  require(blocks().by_start.erase(reinterpret_cast<uintptr_t>(start)) > 0,
          "ptr was already freed, or never created");
}

Memory::Memory(const void* address) {
  const auto at = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard lock(blocks().mutex);
  const auto below = blocks().by_start.lower_bound(at);
  if (below == blocks().by_start.end() || at - below->first > below->second.size) return;
  block_ = below->second.memory;
  room_ = below->second.size - (at - below->first);
}

std::shared_ptr<void> Memory::claim(size_t bytes, std::string_view name) const {
  if (!room_) return nullptr;
  std::shared_ptr<void> block = block_.lock();
  require(block != nullptr, "the memory of ", name, " was freed");
  require(bytes <= *room_, name, " needs ", bytes, " bytes, but its aclrtMalloc block has ",
          *room_);
  return block;
}

}  // namespace npu_emu::capi

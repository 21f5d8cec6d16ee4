#include "ops/support/kept_blocks.h"

#include <c10/core/CPUAllocator.h>

#include <algorithm>
#include <deque>
#include <mutex>

namespace npu_emu {
namespace {

constexpr size_t kMostKeptBytes = 256 << 20;

// This header lies just before each block. Its alignment keeps the block aligned.
struct alignas(64) BlockHeader {
  size_t bytes;
};

// Nothing waits for the mutex, since a forked child's copy may be locked forever.
struct KeptBlocks {
  static KeptBlocks& instance() {
    static auto& kept = *new KeptBlocks;  // tensors outlive static objects
    return kept;
  }

  // Returns a kept block of exactly this size, or null. If there is no such block, this frees as
  // many kept bytes, to make up for the block that the caller allocates.
  BlockHeader* take(size_t wanted) {
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) return nullptr;
    const auto found =
        std::find_if(oldest_first.begin(), oldest_first.end(),
                     [&](const BlockHeader* block) { return block->bytes == wanted; });
    if (found == oldest_first.end()) {
      shrink_to(bytes - std::min(bytes, wanted));
      return nullptr;
    }
    BlockHeader* block = *found;
    oldest_first.erase(found);
    bytes -= wanted;
    return block;
  }

  void keep(BlockHeader* block) {
    const std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock || block->bytes > kMostKeptBytes)
      return c10::GetCPUAllocator()->raw_deallocate(block);
    oldest_first.push_back(block);
    bytes += block->bytes;
    shrink_to(kMostKeptBytes);
  }

  void shrink_to(size_t limit) {
    for (; bytes > limit; oldest_first.pop_front()) {
      bytes -= oldest_first.front()->bytes;
      c10::GetCPUAllocator()->raw_deallocate(oldest_first.front());
    }
  }

  std::mutex mutex;
  std::deque<BlockHeader*> oldest_first;
  size_t bytes = 0;
};

void give_back_block(void* data) {
  KeptBlocks::instance().keep(static_cast<BlockHeader*>(data) - 1);
}

}  // namespace

void free_kept_blocks() {
  KeptBlocks& kept = KeptBlocks::instance();
  if (const std::unique_lock lock(kept.mutex, std::try_to_lock); lock) kept.shrink_to(0);
}

c10::DataPtr large_block(size_t bytes) {
  BlockHeader* block = KeptBlocks::instance().take(bytes);
  if (block == nullptr)
    block =
        new (c10::GetCPUAllocator()->raw_allocate(sizeof(BlockHeader) + bytes)) BlockHeader{bytes};
  return {block + 1, block + 1, give_back_block, c10::kCPU};
}

}  // namespace npu_emu

// The blocks that aclrtMalloc gave out. Nothing is known of a program's other memory.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>

namespace npu_emu::capi {

void* allocate_block(size_t size);
void free_block(void* start);

// An address, and the block that it lay in when the program handed it over.
class Memory {
 public:
  explicit Memory(const void* address);

  // Requires that these bytes from the address on are still in that block, if there was one. The
  // result keeps the block from being released.
  std::shared_ptr<void> claim(size_t bytes, std::string_view name) const;

 private:
  std::weak_ptr<void> block_;
  std::optional<size_t> room_;
};

}  // namespace npu_emu::capi

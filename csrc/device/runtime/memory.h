// A card's memory is the host's, with an account of its own.
#pragma once

#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

namespace npu_emu::device {

void register_allocators(int64_t bytes_per_card);

c10::Allocator* device_allocator();

// Makes host memory a card's, where it lies. Throws if the card has no room for `bytes`.
c10::DataPtr adopt(c10::DataPtr host, size_t bytes, c10::DeviceIndex card);

// The number of the capture whose thread made the storage during it, or else 0.
int64_t capture_that_made(const c10::Storage& storage);

void resize_storage(const c10::Storage& storage, size_t bytes);

c10::Allocator* pinned_allocator();
bool is_pinned(const void* data);

}  // namespace npu_emu::device

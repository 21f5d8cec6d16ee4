// A card's memory is the host's. Each block of it is charged to the card's account.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Allocator.h>
#include <c10/core/Storage.h>

namespace npu_emu::device {

void register_allocators(int64_t bytes_per_card);

c10::Allocator* device_allocator();

// On the current card.
c10::Storage new_storage(size_t bytes);

// Turns host memory into a card's memory, without a copy. Throws if the card has no room for
// `bytes`.
c10::DataPtr adopt(c10::DataPtr host, size_t bytes, c10::DeviceIndex card);

// Whether a block that is made now goes uncharged. See Scratch.
bool is_scratch();

// A large scratch block may become the call's result, so it must fit the card before the host
// computes it.
bool must_fit_as_scratch(int64_t bytes);

// Charges the card for a scratch tensor that has become a call's result.
void charge_if_scratch(const at::Tensor& tensor);

// The number of the capture during which the storage was made, or 0 if it was made outside any.
int64_t capture_that_made(const c10::Storage& storage);

void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace npu_emu::device

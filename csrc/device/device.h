// The "npu" device: torch's PrivateUse1, over the host's memory.
//
// Nothing is registered when the library loads. A device guard alone would make autograd start
// threads, and break backward in forked children.
#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <optional>

#include "rules/product.h"

namespace npu_emu::device {

inline constexpr int kMaxCards = 64;
inline constexpr int kUsualCards = 8;

// For the life of the process. Without `cards`, there are as many as are visible. `memory` is each
// card's, in bytes; 0 means the product's.
C10_EXPORT void turn_on(std::optional<int> cards, int64_t memory);
C10_EXPORT bool is_on();

// The count follows ASCEND_RT_VISIBLE_DEVICES until settle_card_count(), which the device's first
// use calls.
C10_EXPORT c10::DeviceIndex card_count();
C10_EXPORT void settle_card_count();

// Whether this process was forked from one that had used the device.
C10_EXPORT bool is_in_bad_fork();

C10_EXPORT int64_t memory_of_card(Product product);
C10_EXPORT void set_memory_fraction(double fraction, int card);

}  // namespace npu_emu::device

// What each card holds. Every product has a figure of its own, so one run judges them all.
#pragma once

#include <c10/core/CachingDeviceAllocator.h>

#include <functional>

#include "device/memory/ledger.h"

namespace npu_emu::device {

// 0 means each product's own memory.
void set_memory_of_cards(int64_t bytes);

// From now on, share the cards with the run's other processes, and keep ledgers in its folder.
C10_EXPORT void keep_ledgers(const std::string& folder,
                             std::function<Holder(bool is_small)> current_holder);

// What each product's allocator takes for a request.
ProductBytes charges_for(size_t bytes);

// What the running product's allocator takes for a request.
int64_t charge_for(size_t bytes);

// Holds memory on a card for as long as it lives.
class Charge {
 public:
  // If the running product has no room, this raises, unless the run keeps going.
  Charge(c10::DeviceIndex card, const ProductBytes& bytes);
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge();

 private:
  void give_back() const;

  c10::DeviceIndex card_;
  ProductBytes bytes_;
  Holder holder_;
};

// For the running product, with the other processes counted.
C10_EXPORT int64_t free_memory(int card);

bool has_room(c10::DeviceIndex card, int64_t bytes);

// Raises as a Charge would, but holds nothing.
void require_room(c10::DeviceIndex card, int64_t bytes);

c10::CachingDeviceAllocator::DeviceStats statistics_of(c10::DeviceIndex card);
void reset_statistics(c10::DeviceIndex card, void (c10::CachingAllocator::Stat::*how)());

}  // namespace npu_emu::device

// Which cards this process sees, and which of them is current.
#pragma once

#include "device/device.h"

namespace npu_emu::device {

inline c10::Device npu(c10::DeviceIndex card) {
  return {c10::DeviceType::PrivateUse1, card};
}

void register_cards(std::optional<int> cards);

// Throws for a card that does not exist. -1 means this thread's current one.
c10::DeviceIndex checked_card(int card);

// Each process numbers its visible cards from 0. This number is the same in all of them.
C10_EXPORT int number_in_machine(c10::DeviceIndex card);

// torchrun's nodes stand for machines of their own, each with its cards.
int64_t this_node();

// This thread's card. Unlike checked_card(-1), it does not throw if no card is visible.
c10::DeviceIndex current_card();

// Makes a card current that was current before, so it needs no check.
void restore_card(c10::DeviceIndex card) noexcept;

// Returns the card that was current.
c10::DeviceIndex exchange_card(c10::DeviceIndex card);

// Throws in a child that was forked after the first use.
void note_use();

}  // namespace npu_emu::device

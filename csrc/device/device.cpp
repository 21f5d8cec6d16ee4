#include "device/device.h"

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/AutogradState.h>

#include "device/bridge/registration.h"
#include "device/memory/allocator.h"
#include "device/memory/pinned.h"
#include "device/runtime/cards.h"
#include "device/runtime/generator.h"
#include "device/runtime/stored_format.h"
#include "device/runtime/streams.h"
#include "dispatch/catalogue.h"

namespace npu_emu::device {
namespace {

bool was_turned_on = false;

struct Hooks : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*card*/) const override { return true; }

  c10::DeviceIndex deviceCount() const override { return card_count(); }
  c10::DeviceIndex getCurrentDevice() const override { return checked_card(-1); }
  void setCurrentDevice(c10::DeviceIndex card) const override { exchange_card(card); }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex card) const override {
    return exchange_card(card);
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex card) const override {
    return exchange_card(card);
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex card) const override {
    return default_generator(card);
  }
  at::Generator getNewGenerator(c10::DeviceIndex card) const override {
    return new_generator(card);
  }

  at::Device getDeviceFromPtr(void* /*data*/) const override { return npu(checked_card(-1)); }
  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  at::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

}  // namespace

void turn_on(std::optional<int> cards, int64_t memory) {
  TORCH_CHECK(!at::isPrivateUse1HooksRegistered(),
              "npu_emu: this process already has a PrivateUse1 backend");
  TORCH_CHECK_VALUE(memory >= 0, "npu_emu: a card's memory cannot be negative");
  register_cards(cards);
  register_streams();
  register_allocators(memory);
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  register_generators();
  register_stored_format();
  register_kernels();
  register_autocast();
  // A card's own thread for backward would only add a hand-over, and a second OpenMP pool.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  define_torch_npu_operators(/*on_device=*/true);
  was_turned_on = true;
}

bool is_on() {
  return was_turned_on;
}

}  // namespace npu_emu::device

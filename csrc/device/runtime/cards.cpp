#include "device/runtime/cards.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <c10/util/env.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <sstream>
#include <utility>

#include "device/graphs/graph.h"
#include "device/graphs/pauses.h"
#include "judge/active_recorders.h"
#include "judge/capturing.h"

namespace npu_emu::device {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;
using Clock = std::chrono::steady_clock;

constexpr int kUnsettled = -1;

std::optional<int> installed;
std::atomic<int> settled_count{kUnsettled};
std::atomic<bool> was_used{false};
bool is_bad_fork = false;
std::atomic<c10::StreamId> last_stream{0};
thread_local DeviceIndex current_card = 0;
thread_local std::array<c10::StreamId, kMaxCards> current_streams{};

// A launcher may show each of its workers fewer cards than there are. A list that is not one of
// ascending numbers shows none.
std::optional<std::vector<int>> listed_cards() {
  std::optional<std::string> list = c10::utils::get_env("ASCEND_RT_VISIBLE_DEVICES");
  if (!list) return std::nullopt;
  std::replace(list->begin(), list->end(), ',', ' ');
  std::istringstream numbers(*list);
  std::vector<int> cards;
  for (int card = 0, previous = -1; numbers >> card; previous = card) {
    if (card <= previous) return std::vector<int>();
    cards.push_back(card);
  }
  return numbers.eof() ? cards : std::vector<int>();
}

int visible_cards() {
  const auto listed = listed_cards();
  if (!listed) return installed.value_or(kUsualCards);
  return std::min(static_cast<int>(listed->size()), installed.value_or(kMaxCards));
}

Stream stream_of(Device device, c10::StreamId id) {
  return Stream(Stream::UNSAFE, npu(checked_card(device.index())), id);
}

struct Event {
  Clock::time_point time;
  int64_t capture = 0;                     // the capture that recorded the event
  std::shared_ptr<ExternalEvent> reached;  // only if it was recorded behind a paused replay

  bool is_pending() const { return reached && !reached->is_set(); }
};

struct Guard : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return c10::DeviceType::PrivateUse1; }
  DeviceIndex deviceCount() const noexcept override { return card_count(); }
  Device getDevice() const override { return npu(current_card); }
  void setDevice(Device device) const override { exchange_card(device.index()); }
  Device exchangeDevice(Device device) const override { return npu(exchange_card(device.index())); }
  void uncheckedSetDevice(Device device) const noexcept override { current_card = device.index(); }
  void synchronizeDevice(DeviceIndex card) const override {
    if (is_paused(checked_card(card))) refuse_hang("synchronize");
    const std::optional<Stream> capturing = capturing_stream();
    if (capturing && capturing->device_index() == checked_card(card)) refuse_waiting("synchronize");
  }

  Stream getStream(Device device) const override { return current_stream(device.index()); }
  Stream getDefaultStream(Device device) const override { return stream_of(device, 0); }
  Stream getNewStream(Device device, int /*priority*/) const override {
    return stream_of(device, ++last_stream);
  }
  Stream getStreamFromGlobalPool(Device device, bool /*is_urgent*/) const override {
    return getNewStream(device, 0);
  }
  Stream exchangeStream(Stream stream) const override {
    const Stream before = getStream(stream.device());
    current_streams.at(before.device_index()) = stream.id();
    return before;
  }
  bool queryStream(const Stream& stream) const override { return !is_paused(stream); }
  void synchronizeStream(const Stream& stream) const override {
    if (is_paused(stream)) refuse_hang("Stream.synchronize");
    if (capturing_stream() == stream) refuse_waiting("Stream.synchronize");
  }

  void record(void** event, const Stream& stream, DeviceIndex /*card*/,
              c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) *event = new Event;
    const Capturing* capture = this_threads_capture();
    Event& recorded = *static_cast<Event*>(*event);
    recorded = {Clock::now(), capture != nullptr ? capture->number : 0, nullptr};
    if (capture != nullptr || !is_paused(stream)) return;
    recorded.reached = std::make_shared<ExternalEvent>();
    recorded.reached->record_in_turn(stream);
  }
  void destroyEvent(void* event, DeviceIndex /*card*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  void block(void* event, const Stream& stream) const override {
    if (!queryEvent(event) && this_threads_capture() == nullptr)
      static_cast<Event*>(event)->reached->wait(stream);
  }
  bool queryEvent(void* event) const override {
    return event == nullptr || !static_cast<Event*>(event)->is_pending();
  }
  void synchronizeEvent(void* event) const override {
    if (!queryEvent(event)) refuse_hang("Event.synchronize");
    if (event != nullptr && is_capturing_graph() &&
        static_cast<Event*>(event)->capture == this_threads_capture()->number)
      refuse_waiting("Event.synchronize");
  }
  double elapsedTime(void* start, void* end, DeviceIndex /*card*/) const override {
    const auto time = static_cast<Event*>(end)->time - static_cast<Event*>(start)->time;
    return std::chrono::duration<double, std::milli>(time).count();
  }
};

}  // namespace

void register_cards(std::optional<int> cards) {
  TORCH_CHECK_VALUE(cards.value_or(1) >= 1, "npu_emu: there must be at least one card");
  if (cards) installed = std::min(*cards, kMaxCards);
  const c10::impl::DeviceGuardImplRegistrar registered(c10::DeviceType::PrivateUse1, new Guard);
  pthread_atfork(nullptr, nullptr, [] { is_bad_fork = was_used; });
}

DeviceIndex card_count() {
  const int count = settled_count.load(std::memory_order_relaxed);
  return static_cast<DeviceIndex>(count == kUnsettled ? visible_cards() : count);
}

void settle_card_count() {
  if (settled_count.load(std::memory_order_relaxed) == kUnsettled) settled_count = visible_cards();
}

DeviceIndex checked_card(int card) {
  const int count = static_cast<unsigned char>(card_count());
  if (count == 0) {
    raise_on_every_product(
        "card",
        Reason::plain("NPU error: no card is visible. ASCEND_RT_VISIBLE_DEVICES must list cards in "
                      "ascending order, as 0,1 does",
                      "Sort the variable, or unset it."));
  }
  if (card < -1 || card >= count) {
    raise_on_every_product("card", Reason::plain(c10::str("NPU error: invalid device ordinal ",
                                                          card, "; there are ", count, " cards"),
                                                 "Use a card that exists, or pass --cards."));
  }
  return card == -1 ? current_card : static_cast<DeviceIndex>(card);
}

Stream current_stream(int card) {
  const DeviceIndex checked = checked_card(card);
  return stream_of(npu(checked), current_streams.at(checked));
}

int64_t this_node() {
  return std::strtoll(c10::utils::get_env("GROUP_RANK").value_or("0").c_str(), nullptr,
                      /*base=*/10);
}

int number_in_machine(DeviceIndex card) {
  const std::vector<int> listed = listed_cards().value_or(std::vector<int>());
  return static_cast<size_t>(card) < listed.size() ? listed[card] : card;
}

DeviceIndex exchange_card(DeviceIndex card) {
  return std::exchange(current_card, checked_card(card));
}

void note_use() {
  if (is_bad_fork) {
    raise_on_every_product(
        "fork",
        Reason::plain(
            "Cannot re-initialize NPU in forked subprocess. To use NPU with multiprocessing, you "
            "must use the 'spawn' start method",
            "Start the process with 'spawn', or keep npu tensors out of it."));
  }
  settle_card_count();
  was_used.store(true, std::memory_order_relaxed);
}

bool is_in_bad_fork() {
  return is_bad_fork;
}

}  // namespace npu_emu::device

#include "device/runtime/streams.h"

#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <array>
#include <atomic>
#include <chrono>

#include "device/graphs/graph.h"
#include "device/graphs/pauses.h"
#include "device/runtime/cards.h"
#include "judge/capturing.h"

namespace npu_emu::device {
namespace {

using c10::Device;
using c10::DeviceIndex;
using c10::Stream;
using Clock = std::chrono::steady_clock;

std::atomic<c10::StreamId> last_stream{0};
thread_local std::array<c10::StreamId, kMaxCards> current_streams{};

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
  Device getDevice() const override { return npu(current_card()); }
  void setDevice(Device device) const override { exchange_card(device.index()); }
  Device exchangeDevice(Device device) const override { return npu(exchange_card(device.index())); }
  void uncheckedSetDevice(Device device) const noexcept override { restore_card(device.index()); }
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

void register_streams() {
  const c10::impl::DeviceGuardImplRegistrar registered(c10::DeviceType::PrivateUse1, new Guard);
}

Stream current_stream(int card) {
  const DeviceIndex checked = checked_card(card);
  return stream_of(npu(checked), current_streams.at(checked));
}

}  // namespace npu_emu::device

#include "device/graphs/external_event.h"

#include "device/graphs/capture.h"
#include "device/graphs/pauses.h"

namespace npu_emu::device {
namespace {

// Outside a capture, the step is launched as a graph of its own.
void submit(c10::Stream stream, c10::function_ref<void(Capture&)> add_step) {
  if (Capture* capture = Capture::current()) return add_step(*capture);
  Capture alone(/*is_of_graph=*/false);
  add_step(alone);
  launch(stream, alone.finish());
}

// A replay that is being captured adds the step again.
void add_setting(Capture& capture, const std::function<void()>& set) {
  capture.add(
      [set](Stack& /*stack*/) {
        if (Capture* outer = Capture::current()) return add_setting(*outer, set);
        set();
      },
      {});
}

}  // namespace

void ExternalEvent::record(c10::Stream stream) {
  if (Capture::current() != nullptr) return record_in_turn(stream);
  is_set_ = true;
  resume_paused(stream);
}

void ExternalEvent::record_in_turn(c10::Stream stream) {
  set_in_turn(stream, true);
}

void ExternalEvent::reset(c10::Stream stream) {
  set_in_turn(stream, false);
}

void ExternalEvent::set_in_turn(c10::Stream stream, bool value) {
  submit(stream, [&](Capture& capture) {
    add_setting(capture, [self = shared_from_this(), value] { self->is_set_ = value; });
  });
}

void ExternalEvent::wait(c10::Stream stream) {
  const Capture* capture = Capture::current();
  if (capture != nullptr && (!capture->is_of_graph || capture->is_in_group())) {
    raise_not_emulated("ExternalEvent.wait",
                       "A wait inside a task group or an update is not emulated.",
                       "Wait before the group begins.");
  }
  submit(stream, [&](Capture& open) { open.add_wait(shared_from_this()); });
}

}  // namespace npu_emu::device

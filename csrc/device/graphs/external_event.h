#pragma once

#include <c10/core/Stream.h>

#include <atomic>
#include <memory>

namespace npu_emu::device {

// A flag that a replay can wait for. In a capture, each of its calls becomes a step.
class C10_EXPORT ExternalEvent : public std::enable_shared_from_this<ExternalEvent> {
 public:
  bool is_set() const { return is_set_; }

  // This sets the flag at once, even if the stream is paused.
  void record(c10::Stream stream);

  // These three run after any replay that is paused on the stream.
  void record_in_turn(c10::Stream stream);
  void reset(c10::Stream stream);
  void wait(c10::Stream stream);

 private:
  void set_in_turn(c10::Stream stream, bool value);

  std::atomic<bool> is_set_{false};
};

}  // namespace npu_emu::device

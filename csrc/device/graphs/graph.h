// torch.npu.NPUGraph: captures the calls of one thread, to repeat them on the same memory.
#pragma once

#include <c10/core/Stream.h>

#include <memory>
#include <optional>

namespace npu_emu::device {

class Capture;
struct Recording;

class C10_EXPORT Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  void begin();

  // A capture that has failed, by a refusal or by the program's own error, leaves nothing.
  void end(bool has_failed);

  // Pauses, and returns early, at an ExternalEvent that is not set.
  void replay() const;

  // Returns whether any replay was paused.
  bool forget_paused_replays() const;

 private:
  std::unique_ptr<Capture> capture_;
  std::shared_ptr<const Recording> recording_;
};

// The stream on which this thread captures a graph, if it does.
std::optional<c10::Stream> capturing_stream();

// For a call of a thread that is not capturing. If another thread captures the call's stream, a
// card adds the call to that graph. We cannot, so this raises.
void check_outside_capture(std::string_view op);

}  // namespace npu_emu::device

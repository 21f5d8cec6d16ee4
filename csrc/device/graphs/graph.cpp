#include "device/graphs/graph.h"

#include <c10/util/env.h>

#include <mutex>
#include <unordered_map>

#include "device/graphs/capture.h"
#include "device/graphs/pauses.h"
#include "device/runtime/cards.h"
#include "device/runtime/streams.h"

namespace npu_emu::device {
namespace {

// The stream of each graph that some thread is capturing.
class CapturingStreams {
 public:
  void add(const Capturing* capture, c10::Stream stream) {
    const std::lock_guard lock(mutex_);
    streams_.emplace(capture, stream);
    is_empty_ = false;
  }

  void remove(const Capturing* capture) {
    const std::lock_guard lock(mutex_);
    streams_.erase(capture);
    is_empty_ = streams_.empty();
  }

  std::optional<c10::Stream> of(const Capturing* capture) {
    const std::lock_guard lock(mutex_);
    const auto found = streams_.find(capture);
    return found == streams_.end() ? std::nullopt : std::optional(found->second);
  }

  bool has_current_stream() {
    if (is_empty_) return false;  // every call asks, so the usual answer takes no lock
    const c10::Stream current = current_stream(-1);
    const std::lock_guard lock(mutex_);
    return std::any_of(streams_.begin(), streams_.end(),
                       [&](const auto& entry) { return entry.second == current; });
  }

 private:
  std::mutex mutex_;
  std::unordered_map<const Capturing*, c10::Stream> streams_;
  std::atomic<bool> is_empty_{true};
};

// Never destroyed, because a program may make calls while it exits.
CapturingStreams& capturing_streams() {
  static auto& streams = *new CapturingStreams;
  return streams;
}

void check_start(bool was_captured) {
  const auto refuse = [](const char* reason, const char* advice) {
    refuse_call("NPUGraph.capture_begin", kEveryProduct, reason, advice);
  };
  if (was_captured)
    refuse("this NPUGraph has been captured already", "Call reset() first, or make a new graph.");
  if (current_stream(-1).id() == 0)
    refuse("a graph cannot be captured on the default stream",
           "Use torch.npu.graph, which moves to another stream.");
  if (c10::utils::get_env("TASK_QUEUE_ENABLE") == "2")
    refuse("a graph cannot be captured with TASK_QUEUE_ENABLE=2",
           "Set TASK_QUEUE_ENABLE to 1 or 0.");
}

}  // namespace

Graph::Graph() = default;

Graph::~Graph() {
  capturing_streams().remove(capture_.get());
  if (capture_ && Capture::current() == capture_.get()) {
    capture_->finish();
  } else {
    [[maybe_unused]] const Capture* leaked =
        capture_.release();  // a thread that is still capturing points to it
  }
}

bool Graph::forget_paused_replays() const {
  return recording_ && forget_paused(*recording_);
}

void Graph::begin() {
  require_no_capture("NPUGraph.capture_begin");
  require_order(!capture_, "NPUGraph.capture_begin", "another thread is capturing this NPUGraph",
                "End that capture first.");
  check_start(recording_ != nullptr);
  recording_.reset();
  capture_ = std::make_unique<Capture>(/*is_of_graph=*/true);
  capturing_streams().add(capture_.get(), current_stream(-1));
}

void Graph::end(bool has_failed) {
  require_order(capture_ && Capture::current() == capture_.get(), "NPUGraph.capture_end",
                "this thread is not capturing this NPUGraph", "Call capture_begin first.");
  const std::unique_ptr<Capture> capture = std::move(capture_);
  capturing_streams().remove(capture.get());
  const auto recording = capture->finish();
  if (has_failed || capture->has_failed) return;
  require_order(!capture->is_in_group(), "NPUGraph.capture_end",
                "the capture has a task group that did not end",
                "Call graph_task_group_end first.");
  recording_ = recording;
}

void Graph::replay() const {
  require_order(recording_ != nullptr, "NPUGraph.replay",
                "an NPUGraph can be replayed only after a capture that succeeded",
                "Capture it first.");
  if (recording_->draws.count() > 0) {
    refuse_capture("NPUGraph.replay", kEveryProduct, "the replayed graph draws random numbers",
                   "Capture that graph's calls themselves.");
  }
  launch(current_stream(-1), recording_);
}

std::optional<c10::Stream> capturing_stream() {
  return capturing_streams().of(this_threads_capture());
}

void check_outside_capture(std::string_view op) {
  if (!capturing_streams().has_current_stream()) return;
  raise_not_emulated(op, "a call on a stream that another thread is capturing is not emulated.",
                     "Make the call on the thread that captures, or on another stream.");
}

}  // namespace npu_emu::device

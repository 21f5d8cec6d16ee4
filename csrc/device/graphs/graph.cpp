#include "device/graphs/graph.h"

#include <c10/util/env.h>

#include "device/graphs/capture.h"
#include "device/graphs/pauses.h"
#include "device/graphs/replay.h"
#include "device/runtime/cards.h"

namespace npu_emu::device {
namespace {

struct Update {
  std::shared_ptr<TaskGroup> group;
  std::unique_ptr<Capture> capture;
};

thread_local Update running_update;
thread_local std::optional<c10::Stream> last_capturing_stream;

// For calls in the wrong order, after which no run can go on.
void require_order(bool holds, const char* op, const char* reason, const char* advice) {
  if (!holds) raise_everywhere(op, Reason::plain(c10::str(op, ": ", reason, "."), advice));
}

void require_no_capture(const char* op) {
  require_order(Capture::current() == nullptr, op,
                "this thread is already capturing an NPUGraph, or an update",
                "End that capture first.");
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

// Outside a capture the step takes its turn on the stream, as a graph of its own.
void submit(c10::function_ref<void(Capture&)> add_step) {
  if (Capture* capture = Capture::current()) return add_step(*capture);
  Capture alone(/*is_of_graph=*/false);
  add_step(alone);
  launch(current_stream(-1), alone.finish());
}

}  // namespace

Graph::Graph() = default;

Graph::~Graph() {
  if (capture_ && Capture::current() == capture_.get()) capture_->finish();
  // Another thread's capture cannot be ended from here, and that thread still points to it.
  else
    static_cast<void>(capture_.release());
  if (recording_) forget_paused(*recording_);
}

void Graph::begin() {
  require_no_capture("NPUGraph.capture_begin");
  require_order(!capture_, "NPUGraph.capture_begin", "another thread is capturing this NPUGraph",
                "End that capture first.");
  check_start(recording_ != nullptr);
  recording_.reset();
  last_capturing_stream = current_stream(-1);
  capture_ = std::make_unique<Capture>(/*is_of_graph=*/true);
}

void Graph::end(bool has_failed) {
  require_order(capture_ && Capture::current() == capture_.get(), "NPUGraph.capture_end",
                "this thread is not capturing this NPUGraph", "Call capture_begin first.");
  const std::unique_ptr<Capture> capture = std::move(capture_);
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
  return is_capturing_graph() ? last_capturing_stream : std::nullopt;
}

std::shared_ptr<const Recording> TaskGroup::update() const {
  const std::lock_guard lock(mutex_);
  return update_;
}

void TaskGroup::set_update(std::shared_ptr<const Recording> update) {
  const std::lock_guard lock(mutex_);
  update_.swap(update);  // the old one is freed after the lock is
}

void begin_task_group() {
  require_order(is_capturing_graph() && !Capture::current()->is_in_group(),
                "graph_task_group_begin", "it belongs in a capture, outside any other group",
                "Move it there.");
  Capture::current()->begin_group();
}

std::shared_ptr<TaskGroup> end_task_group() {
  require_order(is_capturing_graph() && Capture::current()->is_in_group(), "graph_task_group_end",
                "this thread is not capturing a task group", "Call graph_task_group_begin first.");
  return Capture::current()->end_group();
}

void begin_update(std::shared_ptr<TaskGroup> group) {
  require_no_capture("graph_task_update_begin");
  running_update = {std::move(group), std::make_unique<Capture>(/*is_of_graph=*/false)};
}

void end_update() {
  require_order(running_update.group != nullptr, "graph_task_update_end",
                "this thread is not updating a task group", "Call graph_task_update_begin first.");
  const auto [group, capture] = std::exchange(running_update, {});
  const auto recording = capture->finish();
  if (recording->draws.count() != group->draws) {
    raise_not_emulated("graph_task_update_end",
                       "An update with more or fewer random calls than its group is not emulated.",
                       "Keep random calls out of the group.");
  }
  group->set_update(recording);
}

void ExternalEvent::record() {
  if (Capture* capture = Capture::current())
    return capture->add([self = shared_from_this()](Stack& /*stack*/) { self->record(); }, {});
  is_set_ = true;
  if (!Replay::is_running()) resume_paused(current_stream(-1));
}

void ExternalEvent::reset() {
  if (Replay::is_running() && Capture::current() == nullptr) {
    is_set_ = false;
    return;
  }
  submit([&](Capture& capture) {
    capture.add([self = shared_from_this()](Stack& /*stack*/) { self->reset(); }, {});
  });
}

void ExternalEvent::wait() {
  if (running_update.group || (is_capturing_graph() && Capture::current()->is_in_group())) {
    raise_not_emulated("ExternalEvent.wait",
                       "A wait inside a task group or an update is not emulated.",
                       "Wait before the group begins.");
  }
  submit([&](Capture& capture) { capture.add_wait(shared_from_this()); });
}

}  // namespace npu_emu::device

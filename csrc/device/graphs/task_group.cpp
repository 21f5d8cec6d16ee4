#include "device/graphs/task_group.h"

#include "device/graphs/capture.h"

namespace npu_emu::device {
namespace {

struct Update {
  std::shared_ptr<TaskGroup> group;
  std::unique_ptr<Capture> capture;
};

thread_local Update running_update;

}  // namespace

std::shared_ptr<const Recording> TaskGroup::update() const {
  const std::lock_guard lock(mutex_);
  return update_;
}

void TaskGroup::set_update(std::shared_ptr<const Recording> update) {
  const std::lock_guard lock(mutex_);
  update_.swap(update);  // the old recording is freed after the unlock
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
  if (capture->has_failed) return;
  if (recording->draws.count() != group->draws) {
    raise_not_emulated("graph_task_update_end",
                       "An update with more or fewer random calls than its group is not emulated.",
                       "Keep random calls out of the group.");
  }
  group->set_update(recording);
}

}  // namespace npu_emu::device

// Calls of a graph that an update can replace.
#pragma once

#include <c10/macros/Export.h>

#include <memory>
#include <mutex>

namespace npu_emu::device {

struct Recording;

class TaskGroup {
 public:
  // Null until the first update.
  std::shared_ptr<const Recording> update() const;
  void set_update(std::shared_ptr<const Recording> update);

  int64_t draws = 0;  // of random numbers

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Recording> update_;
};

C10_EXPORT void begin_task_group();
C10_EXPORT std::shared_ptr<TaskGroup> end_task_group();

// The calls between these two become the group's, and write nothing now. If one of them raises,
// the group stays as it was.
C10_EXPORT void begin_update(std::shared_ptr<TaskGroup> group);
C10_EXPORT void end_update();

}  // namespace npu_emu::device

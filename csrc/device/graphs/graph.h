// torch.npu's graphs, task groups and external events.
#pragma once

#include <c10/core/Stream.h>

#include <atomic>
#include <memory>
#include <mutex>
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

  // Returns early if it meets a clear ExternalEvent.
  void replay() const;

 private:
  std::unique_ptr<Capture> capture_;
  std::shared_ptr<const Recording> recording_;
};

// The stream on which this thread captures a graph, if it does.
std::optional<c10::Stream> capturing_stream();

// Calls of a graph that an update can replace.
class TaskGroup {
 public:
  std::shared_ptr<const Recording> update() const;
  void set_update(std::shared_ptr<const Recording> update);

  int64_t draws = 0;  // of random numbers

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Recording> update_;
};

C10_EXPORT void begin_task_group();
C10_EXPORT std::shared_ptr<TaskGroup> end_task_group();

// The calls between these two become the group's, and write nothing now.
C10_EXPORT void begin_update(std::shared_ptr<TaskGroup> group);
C10_EXPORT void end_update();

// A flag that a replay can wait for. In a capture, each of its three calls becomes a step.
class C10_EXPORT ExternalEvent : public std::enable_shared_from_this<ExternalEvent> {
 public:
  bool is_set() const { return is_set_; }

  // These act on this thread's current stream.
  void record();
  void reset();
  void wait();

 private:
  std::atomic<bool> is_set_{false};
};

}  // namespace npu_emu::device

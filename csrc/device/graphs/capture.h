// Records the calls of one thread.
//
// A card computes nothing while it captures. Here the calls run, since the CPU's kernels give the
// shapes and make the checks. But whatever they do to older memory, or to a generator, is undone.
#pragma once

#include <map>
#include <set>

#include "device/bridge/crossing.h"
#include "device/graphs/recording.h"
#include "judge/capturing.h"

namespace npu_emu::device {

// For calls in the wrong order, after which no run can go on.
void require_order(bool holds, const char* op, const char* reason, const char* advice);
void require_no_capture(const char* op);

class Capture : public Capturing {
 public:
  explicit Capture(bool is_of_graph);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  // This thread's, or null.
  static Capture* current() { return static_cast<Capture*>(this_threads_capture()); }

  // Saves the values of a tensor from before the capture, for finish() to restore. Call it before
  // the write.
  void preserve(const Tensor& tensor);

  // Protects each tensor that the call writes to. Call it before the tensors cross to the host.
  void preserve_written(const Boxed& call, Crossing& crossing);

  // Adds a step for a call that has just run. A step keeps the values of its CPU tensors, unless it
  // writes to them or `rereads_host` holds.
  void add(Action action, Stack arguments, c10::ArrayRef<Tensor> written = {},
           c10::ArrayRef<IValue> results = {}, bool rereads_host = false);
  void add_wait(std::shared_ptr<ExternalEvent> event);

  void begin_group();
  std::shared_ptr<TaskGroup> end_group();
  bool is_in_group() const { return group_ != nullptr; }

  // Call it once, on the thread that captures.
  std::shared_ptr<const Recording> finish();

 private:
  struct Saved {
    Tensor place;
    Tensor values;
  };

  bool is_older(const Tensor& tensor) const;
  size_t use(const Tensor& tensor, Step& step);
  Tensor stand_in(const Tensor& tensor, Step& step);

  std::shared_ptr<Recording> recording_ = std::make_shared<Recording>();
  // A weak pointer lets a temporary's memory go, but keeps other storages from taking its address.
  std::map<c10::weak_intrusive_ptr<c10::StorageImpl>, size_t> places_;
  std::vector<Saved> saved_;
  std::set<std::tuple<const void*, Dtype, std::vector<int64_t>, std::vector<int64_t>>> saved_views_;
  std::shared_ptr<TaskGroup> group_;
  PrivateDraws* outer_draws_;
  bool backward_had_threads_;
};

}  // namespace npu_emu::device

// Captures the calls of one thread, to repeat them on the same memory.
#pragma once

#include <c10/macros/Export.h>

#include <memory>

namespace npu_emu::device {

class Capture;

class C10_EXPORT Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  void begin();

  // Undoes the writes to the tensors that were there before.
  void end();

  void replay() const;

 private:
  std::shared_ptr<Capture> capture_;
  bool backward_had_threads_ = false;
};

C10_EXPORT bool is_capturing();

}  // namespace npu_emu::device

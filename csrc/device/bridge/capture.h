#pragma once

#include <map>

#include "device/bridge/boxed.h"
#include "device/runtime/memory.h"

namespace npu_emu::device {

class Bridge;

// The calls of a Graph. It keeps their tensors' memory, as the device's private pool does.
class Capture {
 public:
  // This thread's, while one is running.
  static std::shared_ptr<Capture>& current();

  // Before a call writes to the tensor.
  void preserve(const Tensor& tensor);

  void add(const Bridge& bridge, const OperatorHandle& op, Stack arguments,
           c10::ArrayRef<IValue> results);

  void undo_writes();
  void replay() const;

 private:
  struct Step {
    const Bridge* bridge;
    OperatorHandle op;
    Stack arguments;
    std::vector<Tensor> results;
    bool is_unjudged;
  };

  struct Contents {
    c10::Storage storage;
    std::vector<char> bytes;
  };

  int64_t first_block_ = blocks_made();
  std::vector<Step> steps_;
  std::map<const c10::StorageImpl*, Contents> preserved_;
};

}  // namespace npu_emu::device

// Learns the shapes of a call's results from the meta kernel, without computing them.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

// Runs the operator's recipe on the tensors of this call.
using RunKernel = c10::function_ref<void(const Boxed&)>;

// All tensors in this struct are meta. The "given" tensors are the call's tensors, in the order of
// the schema.
struct Shapes {
  // Where one tensor among the results comes from.
  struct Origin {
    enum Kind : uint8_t { kNew, kGiven, kViewOfGiven } kind;
    size_t given;
  };

  // What the new results would be charged.
  int64_t new_bytes() const;

  std::vector<Tensor> given;  // as the call leaves them
  Stack results;
  std::vector<Origin> origins;
};

// Raises whatever the kernel does.
std::shared_ptr<const Shapes> infer_shapes(const Boxed& call, RunKernel kernel);

// Equal for two calls that a meta kernel cannot tell apart.
std::string kind_of_shapes(const Boxed& call);
inline constexpr size_t kMostRemembered = 20'000;  // of those kinds

// A cached infer_shapes, since many of torch's meta kernels are slow Python. The kernel must have
// no side effect. Returns null if the kernel fails.
std::shared_ptr<const Shapes> known_shapes(const Boxed& call, RunKernel kernel);

}  // namespace npu_emu::device

// Writes to an operator's arguments, made so that autograd and compilers can follow them.
#pragma once

#include <c10/core/InferenceMode.h>

#include "dispatch/declaration.h"

namespace npu_emu {

// Note [Traced writes]
// torch misplaces a custom operator's write to a view of a tensor that has a storage offset. So
// while it traces, we write to a fresh tensor, and an operator of torch's copies that in.
bool is_traced(const Tensor& tensor);

// torch makes this check too, but only after it has written.
inline void check_may_update(const Tensor& tensor) {
  TORCH_CHECK(!tensor.is_inference() || c10::InferenceMode::is_enabled(),
              "npu_emu: an inference tensor cannot be updated in place outside inference mode");
}

// `write` must set every element of the tensor that it gets. Autograd does not see that write, so
// this bumps the version counter.
template <typename Write>
Tensor overwrite_eagerly(const Tensor& tensor, Write write) {
  check_may_update(tensor);
  write(tensor);
  tensor.unsafeGetTensorImpl()->bump_version();
  return tensor;
}

template <typename Write>
Tensor overwrite(const Tensor& tensor, Write write) {
  if (!is_traced(tensor)) return overwrite_eagerly(tensor, write);
  const Tensor fresh = tensor.new_empty_symint(tensor.sym_sizes());
  write(fresh);
  return tensor.copy_(fresh);
}

// A contiguous copy that no compiler can take for the tensor itself, as Inductor does with clone.
Tensor opaque_copy(const Tensor& tensor);

// As `overwrite`, for a `write` that sets only some elements.
template <typename Write>
Tensor update(const Tensor& tensor, Write write) {
  if (!is_traced(tensor)) return overwrite_eagerly(tensor, write);
  const Tensor copy = opaque_copy(tensor);
  write(copy);
  return tensor.copy_(copy);
}

// Raises what store_in would raise. A composite that stores two results calls this before it stores
// the first.
void check_may_store(const Tensor& argument, const Tensor& result);

// The last step of a composite that computes a result, and then stores it in an argument.
inline Tensor store_in(const Tensor& argument, const Tensor& result) {
  check_may_update(argument);
  const Unjudged part;
  return argument.copy_(result);
}

inline TensorPair store_both(const Tensor& first, const Tensor& second, const TensorPair& results) {
  check_may_store(second, std::get<1>(results));
  return {store_in(first, std::get<0>(results)), store_in(second, std::get<1>(results))};
}

}  // namespace npu_emu

// What operators owe to autograd.
#pragma once

#include <c10/core/InferenceMode.h>

#include "dispatch/declaration.h"

namespace npu_emu {

// Refuses a forward-mode tangent, which would otherwise be dropped in silence.
bool needs_gradient(const Tensor& tensor);

// Makes the fresh `result` depend on `input`, whose gradient is then the operator of this name,
// applied to the incoming gradient and `arguments`. Tensors come first among those.
Tensor with_gradient(const Tensor& input, const Tensor& result, const std::string& op,
                     c10::ArrayRef<c10::IValue> arguments = {});

// Serves each kind of Gradient.
void run_autograd(const Entry& entry, c10::DispatchKeySet keys, Stack& stack);

// Runs `write`, which changes `tensor` behind autograd's back, and moves the version counter.
template <typename Write>
Tensor overwrite(const Tensor& tensor, Write write) {
  TORCH_CHECK(!tensor.is_inference() || c10::InferenceMode::is_enabled(),
              "npu_emu: an inference tensor cannot be updated in place outside inference mode");
  write();
  tensor.unsafeGetTensorImpl()->bump_version();
  return tensor;
}

}  // namespace npu_emu

// What operators owe to autograd, short of a backward function.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>
#include <c10/core/InferenceMode.h>

namespace npu_emu {

// Refuses a forward-mode tangent, which would otherwise be dropped in silence.
inline bool needs_gradient(const at::Tensor& tensor) {
  if (!tensor.defined()) return false;
  TORCH_CHECK(!tensor._fw_grad(/*level=*/0).defined(),
              "npu_emu: forward-mode differentiation is not supported");
  return tensor.requires_grad() && c10::GradMode::is_enabled();
}

inline void refuse_parameter_gradients(const char* op, const at::Tensor& scales,
                                       const std::optional<at::Tensor>& zero_points) {
  TORCH_CHECK(!needs_gradient(scales) && !(zero_points && needs_gradient(*zero_points)), op,
              ": scales and zero_points get no gradient, but one of them requires it; pass "
              "scales.detach()");
}

// Runs `write`, which changes `tensor` behind autograd's back, and moves the version counter.
template <typename Write>
at::Tensor& overwrite(at::Tensor& tensor, Write write) {
  TORCH_CHECK(!tensor.is_inference() || c10::InferenceMode::is_enabled(),
              "npu_emu: an inference tensor cannot be updated in place outside inference mode");
  write();
  tensor.unsafeGetTensorImpl()->bump_version();
  return tensor;
}

}  // namespace npu_emu

// The fused operators compute in float32, and round only where the card does.
#pragma once

#include "dispatch/gradients.h"
#include "ops/support/checks.h"
#include "ops/support/memory.h"

namespace npu_emu {

// The result may be `tensor` itself, so do not write to it.
inline Tensor f32(const Tensor& tensor) {
  return tensor.to(at::kFloat);
}

inline Tensor rounded_to(Dtype dtype, const Tensor& values) {
  return f32(values.to(dtype));
}

}  // namespace npu_emu

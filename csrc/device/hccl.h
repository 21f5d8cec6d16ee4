#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace npu_emu::device {

// torch.distributed's backend for npu tensors, whose bytes gloo carries.
C10_EXPORT c10::intrusive_ptr<c10d::Backend> hccl_over(c10::intrusive_ptr<c10d::Backend> gloo);

}  // namespace npu_emu::device

#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

namespace npu_emu::device {

// torch.distributed's backend for npu tensors, whose bytes gloo carries.
C10_EXPORT c10::intrusive_ptr<c10d::Backend> hccl_over(c10::intrusive_ptr<c10d::Backend> gloo,
                                                       c10::intrusive_ptr<c10d::Store> store);

}  // namespace npu_emu::device

// Lengths and indices, which a body reads out of tensors or puts into them.
#pragma once

#include "dispatch/body.h"

namespace npu_emu {

// The values of an integer tensor, in row-major order. A meta tensor has none.
std::vector<int64_t> to_integers(const Tensor& tensor);

// The values as a 1-D int64 tensor.
Tensor index_tensor(const std::vector<int64_t>& values);

}  // namespace npu_emu

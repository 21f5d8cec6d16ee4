// Packed int4: eight values of the last axis in each int32, the first in the lowest bits.
#pragma once

#include "ops/support/codes.h"

namespace npu_emu {

// The int8 values of a packed tensor.
Tensor unpack_int4(const Tensor& words);

// The dtype of the codes in a tensor. An int32 tensor holds packed int4.
inline Dtype code_type(const Tensor& codes) {
  return codes.scalar_type() == at::kInt ? kInt4 : codes.scalar_type();
}

}  // namespace npu_emu

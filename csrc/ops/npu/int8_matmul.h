// Exact matmuls of int8 matrices, by the fastest route for the processor and the shape.
#pragma once

#include "dispatch/body.h"
#include "kernels/rescale.h"

namespace npu_emu {

// `batches` is the shape that the operands' leading dimensions broadcast to.
void multiply_int8(const Tensor& x1, const Tensor& x2, at::IntArrayRef batches,
                   const kernels::Rescaling& rescaling);

}  // namespace npu_emu

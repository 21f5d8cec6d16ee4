// A meta kernel checks shapes, and little else. These find the other errors of an ATen call that
// is skipped.
#pragma once

#include "device/shapes/inference.h"

namespace npu_emu::device {

// Raises for an index that is out of bounds. Large or uncomputed indices are not checked.
void check_indices(const Boxed& call);

// Runs the CPU's kernel on tensors of at most two elements along each dimension, once for each kind
// of call. It raises for dtypes that do not go together, for a number that the dtype cannot hold,
// and for a write to an expanded tensor.
void check_on_miniature(const Boxed& call, RunKernel on_meta, RunKernel on_cpu);

}  // namespace npu_emu::device

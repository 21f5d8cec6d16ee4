// Works through a large tensor in pieces.
#pragma once

#include <c10/util/FunctionRef.h>

#include "dispatch/body.h"

namespace npu_emu {

// A range of one dimension. A tensor that broadcasts along that dimension is returned whole.
struct Slice {
  Tensor operator()(const Tensor& tensor) const {
    return dim < 0 || tensor.size(dim) == 1 ? tensor : tensor.slice(dim, start, end);
  }

  int64_t dim;
  int64_t start;
  int64_t end;
};

// Cuts the longest of the first `leading_dims` dimensions into slices, so that the float32
// temporaries of a slice stay in the CPU's cache.
void for_each_slice(const Tensor& tensor, int64_t leading_dims,
                    c10::function_ref<void(Slice)> visit);

}  // namespace npu_emu

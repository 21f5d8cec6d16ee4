#include "ops/support/transposed.h"

#include "kernels/transpose.h"
#include "ops/support/launch.h"

namespace npu_emu {

std::optional<Swap> find_swap(const at::Tensor& tensor) {
  if (tensor.is_contiguous() || tensor.is_neg() || !tensor.is_non_overlapping_and_dense()) {
    return std::nullopt;
  }
  int64_t dim = tensor.dim() - 1;
  while (tensor.size(dim) == 1) --dim;
  // Takes dimensions, going backwards, while they continue a contiguous run with this step.
  const auto take_group = [&](int64_t step) {
    int64_t elements = 1;
    while (dim >= 0 && (tensor.size(dim) == 1 || tensor.stride(dim) == elements * step)) {
      elements *= tensor.size(dim--);
    }
    return elements;
  };
  const int64_t row_stride = tensor.stride(dim);
  const int64_t rows = take_group(row_stride);
  const int64_t columns = take_group(1);
  take_group(rows * columns);
  if (dim >= 0 || columns != row_stride) return std::nullopt;
  return Swap{rows, columns};
}

void swap_back(const at::Tensor& stored, Swap swap, const at::Tensor& out) {
  launch(kernels::Transpose{static_cast<const int8_t*>(stored.const_data_ptr()),
                            static_cast<int8_t*>(out.mutable_data_ptr()), swap.rows, swap.columns},
         out.numel() / swap.columns, Split{64, kElementsPerThread / swap.columns});
}

}  // namespace npu_emu

// Tensors that are stored with two groups of dimensions swapped: transposed matrices and
// channels_last images.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

namespace npu_emu {

// The tensor is [batch, columns, rows], and its memory is a contiguous [batch, rows, columns].
struct Swap {
  int64_t rows;
  int64_t columns;
};

std::optional<Swap> find_swap(const at::Tensor& tensor);

// Writes bytes that are in such a tensor's stored order to `out`, in row-major order.
void swap_back(const at::Tensor& stored, Swap swap, const at::Tensor& out);

}  // namespace npu_emu

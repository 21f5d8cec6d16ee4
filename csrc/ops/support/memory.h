// The way from tensors to the contiguous buffers that kernels work on, and back.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <initializer_list>
#include <vector>

#include "kernels/job.h"

namespace npu_emu {

// A contiguous, uninitialized result.
at::Tensor allocate(c10::SymIntArrayRef shape, at::ScalarType dtype, at::Device device);

inline at::Tensor allocate_like(const at::Tensor& tensor,
                                std::optional<at::ScalarType> dtype = std::nullopt) {
  return allocate(tensor.sym_sizes(), dtype.value_or(tensor.scalar_type()), tensor.device());
}

// For a result that a card leaves undefined, in whole or in part.
at::Tensor allocate_zeros(c10::SymIntArrayRef shape, at::ScalarType dtype, at::Device device);

// The tensor's values in row-major order: itself, or a copy if it is strided or lazily negated.
at::Tensor row_major(const at::Tensor& tensor);

// The tensor's values in row-major order, as float32.
std::vector<float> to_floats(const at::Tensor& tensor);

// `count` floats: the tensor's own, its one value repeated, or `absent` repeated.
std::vector<float> spread_floats(const std::optional<at::Tensor>& tensor, int64_t count,
                                 float absent);

inline kernels::Source source(const at::Tensor& tensor) {
  return {tensor.const_data_ptr(), tensor.scalar_type()};
}

inline kernels::Target target(const at::Tensor& tensor) {
  return {tensor.mutable_data_ptr(), tensor.scalar_type()};
}

// The dimensions, by rising stride.
c10::DimVector innermost_first(const at::Tensor& tensor);

// Has `write` produce the values of `out` in a contiguous tensor. That is `out` itself, unless it
// is strided or shares memory with an input that `write` is still reading.
void write_into(const at::Tensor& out, std::initializer_list<at::Tensor> inputs,
                c10::function_ref<void(const at::Tensor&)> write);

}  // namespace npu_emu

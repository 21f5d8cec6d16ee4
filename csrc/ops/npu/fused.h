// What the fused operators share. They compute in float32.
#pragma once

#include <c10/util/FunctionRef.h>

#include "dispatch/gradients.h"
#include "kernels/dynamic_quantize.h"
#include "ops/support/checks.h"
#include "ops/support/memory.h"

namespace npu_emu {

// The result may be `tensor` itself, so do not write to it.
inline Tensor f32(const Tensor& tensor) {
  return tensor.to(at::kFloat);
}

inline Tensor rounded_to(Dtype dtype, const Tensor& values) {
  return f32(values.to(dtype));
}

inline Tensor allocate_like(const Tensor& tensor, std::optional<Dtype> dtype = std::nullopt) {
  return allocate(tensor.sym_sizes(), dtype.value_or(tensor.scalar_type()), tensor.device());
}

// For a result that the device leaves undefined, in whole or in part.
Tensor allocate_zeros(c10::SymIntArrayRef shape, Dtype dtype, at::Device device);

// The shape of a gate's result: that of `x`, with half of the even size along `dim`.
c10::SymDimVector halved_shape(Call& call, const char* name, const Tensor& x, int64_t dim);

// Whether the values can be read. A composite must ask, since its tensors may be a compiler's.
inline bool has_values(const Tensor& tensor) {
  return !tensor.is_meta() && !is_wrapper(tensor);
}

// The values of an integer tensor, in row-major order. A meta tensor has none.
std::vector<int64_t> to_integers(const Tensor& tensor);

// The values as a 1-D int64 tensor.
Tensor index_tensor(const std::vector<int64_t>& values);

// Rounds to nearest even and clamps to the range of int8, but keeps the dtype. NaN gives 0.
Tensor int8_values(const Tensor& values);

// Quantizes each row as npu_dynamic_quant does, by default to int8 as on A2. `codes` and `scales`
// may be slices.
void quantize_rows(
    const Tensor& rows, const Tensor& codes, const Tensor& scales, Dtype dtype = at::kChar,
    kernels::DynamicQuantize::Method method = kernels::DynamicQuantize::Method::kMultiply);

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

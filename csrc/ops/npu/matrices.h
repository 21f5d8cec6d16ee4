// What the matmuls share.
#pragma once

#include <algorithm>

#include "kernels/int8_matmul.h"
#include "ops/support/checks.h"

namespace npu_emu {

inline void check_extent(Call& call, Products products, const char* name, const char* dimension,
                         const c10::SymInt& size) {
  constexpr int64_t kMaxExtent = 65535;
  call.require_on(products & kWithSizeLimits, may_hold(size.sym_le(kMaxExtent)), name, " has ",
                  size, " along ", dimension, ", expected at most ", kMaxExtent);
}

// Whether the columns, and not the rows, are what is stored consecutively.
inline bool is_transposed(const Tensor& matrix) {
  return is_one(matrix.sym_stride(-2)) && !is_one(matrix.sym_stride(-1));
}

inline void check_stored_extent(Call& call, const char* name, const Tensor& matrix) {
  check_extent(call, kEveryProduct, name, "its innermost stored dimension",
               matrix.sym_size(is_transposed(matrix) ? -2 : -1));
}

// The shape of x1 @ x2. The batch dimensions broadcast.
inline c10::SymDimVector product_shape(Call& call, const Tensor& x1, const Tensor& x2,
                                       const c10::SymInt& columns) {
  c10::SymDimVector shape{x1.sym_size(-2), columns};
  for (int64_t dim = -3; -dim <= std::max(x1.dim(), x2.dim()); --dim) {
    const c10::SymInt left = -dim <= x1.dim() ? x1.sym_size(dim) : 1;
    const c10::SymInt right = -dim <= x2.dim() ? x2.sym_size(dim) : 1;
    call.require(is_one(left) || is_one(right) || may_equal(left, right), "x1 has shape ",
                 x1.sym_sizes(), " and x2 has shape ", x2.sym_sizes(),
                 ", expected batches that broadcast");
    shape.insert(shape.begin(), is_one(left) ? right : left);
  }
  return shape;
}

inline void check_int8_depth(Call& call, const c10::SymInt& depth) {
  call.emulate_only_if(kEveryProduct, may_hold(depth.sym_le(kernels::Int8Matmul::kMaxDepth)),
                       "K is ", depth,
                       ", at which the int32 accumulator can overflow; that is not emulated");
}

// The first matrix of a batch.
inline kernels::ByteMatrix byte_matrix(const Tensor& codes) {
  return {codes.const_data_ptr<int8_t>(), codes.size(-2), codes.size(-1), codes.stride(-2),
          codes.stride(-1)};
}

}  // namespace npu_emu

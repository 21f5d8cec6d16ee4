// What the matmuls share.
#pragma once

#include "kernels/int8_matmul.h"
#include "ops/support/checks.h"

namespace npu_emu {

inline void check_extent(Call& call, Products products, const char* name, const char* dimension,
                         const c10::SymInt& size) {
  constexpr int64_t kMaxExtent = 65535;
  call.require_on(products, may_hold(size.sym_le(kMaxExtent)), name, " has ", size, " along ",
                  dimension, ", expected at most ", kMaxExtent);
}

// Whether the columns, and not the rows, are what is stored consecutively.
inline bool is_transposed(const Tensor& matrix) {
  return is_one(matrix.sym_stride(-2)) && !is_one(matrix.sym_stride(-1));
}

inline void check_stored_extent(Call& call, const char* name, const Tensor& matrix) {
  check_extent(call, kEveryProduct, name, "its innermost stored dimension",
               matrix.sym_size(is_transposed(matrix) ? -2 : -1));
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

// What the two matrix products share.
#pragma once

#include "ops/support/checks.h"

namespace npu_emu {

inline void check_extent(Call& call, const char* name, const Tensor& tensor, int64_t dim) {
  constexpr int64_t kMaxExtent = 65535;
  call.require(may_hold(tensor.sym_size(dim).sym_le(kMaxExtent)), name, " has shape ",
               tensor.sym_sizes(), ", expected at most ", kMaxExtent, " along dimension ", dim);
}

inline void check_inner_sizes(Call& call, const char* left_name, const Tensor& left,
                              const char* right_name, const Tensor& right) {
  call.require(may_hold(left.sym_size(-1).sym_eq(right.sym_size(-2))), left_name, " has shape ",
               left.sym_sizes(), " and ", right_name, " has shape ", right.sym_sizes(),
               ", expected [M, K] and [K, N]");
}

// Whether the columns, and not the rows, are what is stored consecutively.
inline bool is_transposed(const Tensor& matrix) {
  return is_one(matrix.sym_stride(-2)) && !is_one(matrix.sym_stride(-1));
}

}  // namespace npu_emu

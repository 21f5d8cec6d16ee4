#pragma once

#include "kernels/byte_matrix.h"
#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// Copies column c to the consecutive bytes at target + c * stride.
inline void copy_columns(ByteMatrix matrix, int8_t* target, int64_t stride) {
  if (matrix.row_stride == 1) {
    for (int64_t column = 0; column < matrix.columns; ++column) {
      std::memcpy(target + column * stride, matrix.at(0, column), matrix.rows);
    }
    return;
  }
  for (int64_t row = 0; row < matrix.rows; row += kPatchRows) {
    for (int64_t column = 0; column < matrix.columns; column += kPatchColumns) {
      const ByteMatrix patch = matrix.window(row, column, kPatchRows, kPatchColumns);
      int8_t* corner = target + column * stride + row;
      if (patch.rows == kPatchRows && patch.columns == kPatchColumns && patch.column_stride == 1) {
        transpose_patch(patch.data, patch.row_stride, corner, stride);
        continue;
      }
      for (int64_t j = 0; j < patch.columns; ++j) {
        for (int64_t i = 0; i < patch.rows; ++i) corner[j * stride + i] = *patch.at(i, j);
      }
    }
  }
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

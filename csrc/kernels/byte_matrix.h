#pragma once

#include <cstdint>

namespace npu_emu::kernels {

struct ByteMatrix {
  const int8_t* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  const int8_t* at(int64_t row, int64_t column) const {
    return data + row * row_stride + column * column_stride;
  }

  ByteMatrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }

  // At most height by width, from this corner.
  ByteMatrix window(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {at(row, column), rows - row < height ? rows - row : height,
            columns - column < width ? columns - column : width, row_stride, column_stride};
  }
};

}  // namespace npu_emu::kernels

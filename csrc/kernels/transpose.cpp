#include "kernels/transpose.h"

#include <algorithm>

#include "kernels/copy_columns.h"

namespace npu_emu::kernels {
namespace {

// A window's lines, on both sides, are used up while they are in the cache.
constexpr int64_t kWindowRows = 256;
constexpr int64_t kWindowColumns = 64;

}  // namespace

template <Isa>
void Transpose::run(Range all_rows) const {
  for (int64_t start = all_rows.begin; start < all_rows.end;) {
    const int64_t row = start % rows;
    const int64_t batch_offset = (start - row) * columns;
    const int64_t height = std::min({kWindowRows, rows - row, all_rows.end - start});
    const ByteMatrix matrix{source + batch_offset, rows, columns, columns, 1};
    for (int64_t column = 0; column < columns; column += kWindowColumns) {
      copy_columns(matrix.window(row, column, height, kWindowColumns),
                   target + batch_offset + column * rows + row, rows);
    }
    start += height;
  }
}

template void Transpose::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

#include "kernels/int8_matmul.h"

#include <algorithm>
#include <memory>

#include "kernels/copy_columns.h"
#include "kernels/int8_batch.h"

namespace npu_emu::kernels {
namespace {

// Note [Two ways to multiply]
// In general, a panel of `right` is copied so that its columns are consecutive bytes, and tiles of
// dot products are taken with it. With very few rows, transposing costs more than multiplying, so
// the rows of a row-major `right` are scaled and added up where they lie.

constexpr int kTileRows = 4;  // with kTileColumns, as many sums as fit the registers
constexpr int kTileColumns = kRegisters * 3 / 4 / kTileRows;
constexpr int64_t kDepth = 2048;         // a tile's widened rows stay in the first-level cache
constexpr int64_t kPitch = kDepth + 64;  // not a power of two, to spread lines over the cache
constexpr int64_t kPanelColumns = 96;    // the panel and its sums stay in the second-level cache
constexpr int64_t kPanelRows = 512;

struct alignas(64) Workspace {
  std::array<int8_t, kPanelColumns * kPitch> panel;
  std::array<int16_t, kTileRows * kPitch> rows;
  std::array<int32_t, kPanelRows * kPanelColumns> sums;
};

template <int Rows>
[[gnu::flatten, gnu::noinline]] void add_tile(const int16_t* rows, const int8_t* columns,
                                              int64_t depth, int32_t* sums) {
  // g++ copies each accumulator twice in every step, unless it has the type that its addition has.
  using Sums [[gnu::vector_size(sizeof(Ints))]] = int32_t;
  Sums tile[Rows][kTileColumns] = {};
  for (int64_t k = 0; k < depth; k += Shorts::size()) {
    for (int j = 0; j < kTileColumns; ++j) {
      const Shorts column = widen_to_shorts(columns + j * kPitch + k);
      for (int i = 0; i < Rows; ++i) {
        const Ints products = multiply_add_pairs(Shorts::loadu(rows + i * kPitch + k), column);
        tile[i][j] += __builtin_bit_cast(Sums, products);
      }
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < kTileColumns; ++j) {
      sums[i * kPanelColumns + j] += sum_lanes(__builtin_bit_cast(Ints, tile[i][j]));
    }
  }
}

// The widened rows are padded with zeros, which cancel whatever the panel holds past its depth.
template <int Rows>
void add_rows(ByteMatrix left, int64_t columns, Workspace& space, int32_t* sums) {
  const int64_t depth = divide_rounding_up(left.columns, Shorts::size()) * Shorts::size();
  for (int i = 0; i < Rows; ++i) {
    int16_t* row = &space.rows[i * kPitch];
    std::fill(std::copy_n(left.at(i, 0), left.columns, row), row + depth, 0);
  }
  for (int64_t j = 0; j < columns; j += kTileColumns) {
    add_tile<Rows>(space.rows.data(), &space.panel[j * kPitch], depth, sums + j);
  }
}

void add_panel(ByteMatrix left, ByteMatrix right, Workspace& space) {
  copy_columns(right, space.panel.data(), kPitch);
  for (int64_t row = 0; row < left.rows;) {
    const bool whole_tile = row + kTileRows <= left.rows;
    (whole_tile ? add_rows<kTileRows> : add_rows<1>)(left.window(row, 0, kTileRows, kDepth),
                                                     right.columns, space,
                                                     &space.sums[row * kPanelColumns]);
    row += whole_tile ? kTileRows : 1;
  }
}

void multiply_by_panels(const Int8Batch& job, Range columns, Workspace& space) {
  for (int64_t row = 0; row < job.left.rows; row += kPanelRows) {
    const int64_t height = std::min(kPanelRows, job.left.rows - row);
    for (int64_t column = columns.begin; column < columns.end; column += kPanelColumns) {
      const int64_t width = std::min(kPanelColumns, columns.end - column);
      std::fill_n(space.sums.begin(), height * kPanelColumns, 0);
      for (int64_t k = 0; k < job.left.columns; k += kDepth) {
        add_panel(job.left.window(row, k, height, kDepth),
                  job.right.window(k, column, kDepth, width), space);
      }
      for (int64_t i = 0; i < height; ++i) {
        job.finish(&space.sums[i * kPanelColumns], row + i, {column, column + width});
      }
    }
  }
}

constexpr int kStreams = 8;  // rows of `right` read side by side
constexpr int64_t kStretch = 4096;

// sums += weights @ rows, for at most kStreams rows.
[[gnu::flatten]] void add_scaled_rows(const int8_t* weights, ByteMatrix rows, int32_t* sums) {
  int64_t column = 0;
  if (rows.rows == kStreams) {
    std::array<Shorts, kStreams / 2> pairs;
    for (int i = 0; i < kStreams; i += 2) {
      const uint32_t pair =
          static_cast<uint16_t>(weights[i]) | static_cast<uint32_t>(weights[i + 1]) << 16;
      pairs[i / 2] = at::vec::cast<int16_t>(Ints(static_cast<int32_t>(pair)));
    }
    for (; column + Ints::size() <= rows.columns; column += Ints::size()) {
      Ints total = Ints::loadu(sums + column);
      for (int i = 0; i < kStreams; i += 2) {
        total += multiply_add_pairs(
            pairs[i / 2], interleave_to_shorts(rows.at(i, 0) + column, rows.at(i + 1, 0) + column));
      }
      total.store(sums + column);
    }
  }
  for (; column < rows.columns; ++column) {
    for (int64_t i = 0; i < rows.rows; ++i) sums[column] += weights[i] * *rows.at(i, column);
  }
}

void multiply_in_place(const Int8Batch& job, Range columns) {
  std::array<std::array<int32_t, kStretch>, Int8Matmul::kFewRows> sums;
  for (int64_t column = columns.begin; column < columns.end; column += kStretch) {
    const int64_t width = std::min(kStretch, columns.end - column);
    for (int64_t row = 0; row < job.left.rows; ++row) std::fill_n(sums[row].begin(), width, 0);
    for (int64_t k = 0; k < job.left.columns; k += kStreams) {
      for (int64_t row = 0; row < job.left.rows; ++row) {
        add_scaled_rows(job.left.at(row, k), job.right.window(k, column, kStreams, width),
                        sums[row].data());
      }
    }
    for (int64_t row = 0; row < job.left.rows; ++row)
      job.finish(sums[row].data(), row, {column, column + width});
  }
}

}  // namespace

// See Note [Two ways to multiply].
template <Isa>
void Int8Matmul::run(Range all_columns) const {
  const bool in_place = left.rows <= kFewRows && right.column_stride == 1;
  const std::unique_ptr<Workspace> space(in_place || uses_vnni ? nullptr
                                                               : new Workspace);  // not cleared
  for (int64_t start = all_columns.begin; start < all_columns.end;) {
    const int64_t batch = start / right.columns;
    const int64_t first = start % right.columns;
    const Range columns{first, std::min(right.columns, first + all_columns.end - start)};
    Int8Batch matmul{left, right, rescaling, batch * left.rows};
    matmul.left.data += batches[batch].left;
    matmul.right.data += batches[batch].right;
    if (uses_vnni) {
      multiply_with_vnni(matmul, columns);
    } else if (in_place) {
      multiply_in_place(matmul, columns);
    } else {
      multiply_by_panels(matmul, columns, *space);
    }
    start += columns.end - columns.begin;
  }
}

template void Int8Matmul::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

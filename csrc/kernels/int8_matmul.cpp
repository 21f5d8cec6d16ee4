#include "kernels/int8_matmul.h"

#include <algorithm>
#include <memory>

#include "kernels/copy_columns.h"

namespace npu_emu::kernels {
namespace {

// Scales the sums of one row's stretch of columns into the result.
void finish(const Int8Matmul& job, int32_t* sums, int64_t row, Range columns) {
  const int64_t count = columns.end - columns.begin;
  for (int64_t i = 0; i < count; ++i) {  // wraps, as int32 hardware does
    sums[i] = static_cast<int32_t>(int64_t{sums[i]} + job.int_biases[columns.begin + i]);
  }
  const float* scales = job.scales + columns.begin;
  const float* addends = job.addends + columns.begin;
  const float row_scale = job.row_scales[row % job.row_scale_count];
  with_type<int32_t, int8_t, Half, BFloat16>(job.out, [&](auto* matrix) {
    using Out = Pointee<decltype(matrix)>;
    Out* out = matrix + row * job.right.columns + columns.begin;
    if constexpr (std::is_same_v<Out, int32_t>) {
      std::copy_n(sums, count, out);
    } else {
      for_each_block({0, count}, [=](Block block) {
        const Floats scaled = load(sums, block) * load(scales, block);
        const Floats product = std::is_same_v<Out, int8_t>
                                   ? clamp(nan_to_zero(scaled).round(), Floats(-256), Floats(255))
                                   : scaled * Floats(row_scale);
        store(product + load(addends, block), out, block);
      });
    }
  });
}

// Note [Two ways to multiply]
// In general, a panel of `right` is copied so that its columns are consecutive bytes, and tiles of
// dot products are taken with it. With very few rows, transposing costs more than multiplying, so
// the rows of a row-major `right` are scaled and added up where they lie.

constexpr int kTileRows = 4;  // with kTileColumns, as many sums as fit the registers
constexpr int kTileColumns = 3;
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
  std::array<Ints, Rows * kTileColumns> tile;
  tile.fill(Ints(0));
  for (int64_t k = 0; k < depth; k += Shorts::size()) {
    for (int j = 0; j < kTileColumns; ++j) {
      const Shorts column = widen_to_shorts(columns + j * kPitch + k);
      for (int i = 0; i < Rows; ++i) {
        tile[i * kTileColumns + j] +=
            multiply_add_pairs(Shorts::loadu(rows + i * kPitch + k), column);
      }
    }
  }
  for (int i = 0; i < Rows; ++i) {
    for (int j = 0; j < kTileColumns; ++j)
      sums[i * kPanelColumns + j] += sum_lanes(tile[i * kTileColumns + j]);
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

void multiply_by_panels(const Int8Matmul& job, Range columns) {
  const auto space = std::make_unique<Workspace>();
  for (int64_t row = 0; row < job.left.rows; row += kPanelRows) {
    const int64_t height = std::min(kPanelRows, job.left.rows - row);
    for (int64_t column = columns.begin; column < columns.end; column += kPanelColumns) {
      const int64_t width = std::min(kPanelColumns, columns.end - column);
      std::fill_n(space->sums.begin(), height * kPanelColumns, 0);
      for (int64_t k = 0; k < job.left.columns; k += kDepth) {
        add_panel(job.left.window(row, k, height, kDepth),
                  job.right.window(k, column, kDepth, width), *space);
      }
      for (int64_t i = 0; i < height; ++i) {
        finish(job, &space->sums[i * kPanelColumns], row + i, {column, column + width});
      }
    }
  }
}

constexpr int64_t kFewRows = 3;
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

void multiply_in_place(const Int8Matmul& job, Range columns) {
  std::array<std::array<int32_t, kStretch>, kFewRows> sums;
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
      finish(job, sums[row].data(), row, {column, column + width});
  }
}

}  // namespace

// See Note [Two ways to multiply].
template <Isa>
void Int8Matmul::run(Range columns) const {
  if (left.rows <= kFewRows && right.column_stride == 1) return multiply_in_place(*this, columns);
  multiply_by_panels(*this, columns);
}

template void Int8Matmul::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

// The int8 matmul of a few dozen rows, which reads the weight once and where it lies.
//
// The instruction wants one unsigned operand, so the weight gets 128 added. That adds 128 times the
// sum of its row of `left` to each result. So each sum starts at -128 times the sum of that row.
#include "kernels/int8_batch.h"

#ifndef CPU_CAPABILITY_AVX512

void npu_emu::kernels::CPU_CAPABILITY::multiply_with_vnni(const Int8Batch& /*matmul*/,
                                                          Range /*columns*/) {
  std::abort();
}

#else

#include <numeric>
#include <vector>

#include "kernels/simd/blocks.h"
#include "kernels/simd/vnni.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {
namespace vnni {

constexpr int64_t kWidth = Bytes::size();
constexpr int kRowsAtOnce = 4;

// Rows of a row-major weight that are read side by side. Memory serves few such streams best, and
// many of them save loading and storing the sums.
constexpr int kShallow = 8;
constexpr int kDeep = 24;

// Zeros that start on a cache line.
template <typename T>
class AlignedZeros {
 public:
  explicit AlignedZeros(int64_t count) : all_(count + kCacheLine / sizeof(T)) {}

  T* data() { return all_.data() + skipped(); }
  const T* data() const { return all_.data() + skipped(); }

 private:
  size_t skipped() const {
    return -reinterpret_cast<uintptr_t>(all_.data()) % kCacheLine / sizeof(T);
  }

  std::vector<T> all_;
};

// `left`, with zeros after each row. They cancel whatever meets them.
class PaddedRows {
 public:
  // A row has an odd number of cache lines, so that the rows use different sets of the cache.
  explicit PaddedRows(ByteMatrix left)
      : pitch((divide_rounding_up(left.columns + kDeep, kWidth) | 1) * kWidth),
        bytes_(left.rows * pitch) {
    for (int64_t i = 0; i < left.rows; ++i) {
      const int8_t* bytes = left.at(i, 0);
      std::copy_n(bytes, left.columns, bytes_.data() + i * pitch);
      starts.push_back(-128 * std::accumulate(bytes, bytes + left.columns, 0));
    }
  }

  int64_t count() const { return static_cast<int64_t>(starts.size()); }
  const int8_t* row(int64_t i) const { return bytes_.data() + i * pitch; }

  int64_t pitch;
  std::vector<int32_t> starts;  // of each row's sums

 private:
  AlignedZeros<int8_t> bytes_;
};

// The sums of a stretch of columns.
struct Sums {
  int32_t* row(int64_t i) const { return data + i * pitch; }

  int32_t* data;
  int64_t pitch;
};

template <int Rows, int Columns>
[[gnu::flatten, gnu::noinline]] void add_dot_products(const int8_t* rows, int64_t pitch,
                                                      ByteMatrix right, Sums sums) {
  __m512i tile[Rows][Columns] = {};
  const auto add_step = [&](int64_t k, int64_t count) {
    __m512i left[Rows];
    for (int i = 0; i < Rows; ++i) left[i] = Bytes::loadu(rows + i * pitch + k);
#pragma GCC unroll 6
    for (int j = 0; j < Columns; ++j) {
      const int8_t* bytes = right.data + j * right.column_stride + k;
      prefetch(bytes, Columns * right.column_stride);
      const __m512i column = load_as_unsigned(bytes, count);
#pragma GCC unroll 4
      for (int i = 0; i < Rows; ++i) tile[i][j] = add_quad_products(tile[i][j], column, left[i]);
    }
  };
  int64_t k = 0;
  for (; k + kWidth <= right.rows; k += kWidth) add_step(k, kWidth);
  if (k < right.rows) add_step(k, right.rows - k);
#pragma GCC unroll 4
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 6
    for (int j = 0; j < Columns; ++j) sums.row(i)[j] = add_lanes(sums.row(i)[j], tile[i][j]);
  }
}

template <int Columns>
void add_columns(const PaddedRows& left, ByteMatrix right, Sums sums) {
  const int64_t rows = left.count();
  int64_t i = 0;
  for (; i + kRowsAtOnce <= rows; i += kRowsAtOnce)
    add_dot_products<kRowsAtOnce, Columns>(left.row(i), left.pitch, right,
                                           {sums.row(i), sums.pitch});
  for (; i < rows; ++i)
    add_dot_products<1, Columns>(left.row(i), left.pitch, right, {sums.row(i), sums.pitch});
}

// For a weight whose columns are consecutive bytes.
void add_by_columns(const PaddedRows& left, ByteMatrix right, Sums sums) {
  constexpr int kColumns = 6;  // with four rows, as many sums as fit the registers
  int64_t j = 0;
  for (; j + kColumns <= right.columns; j += kColumns)
    add_columns<kColumns>(left, right.window(0, j, right.rows, kColumns),
                          {sums.data + j, sums.pitch});
  for (; j < right.columns; ++j)
    add_columns<1>(left, right.window(0, j, right.rows, 1), {sums.data + j, sums.pitch});
}

// `patch` has up to Depth by kWidth bytes, which are held in registers. It starts at row `k` of the
// weight. Rows past its end repeat the last one.
template <int Depth>
void add_patch(const PaddedRows& left, int64_t k, ByteMatrix patch, Sums sums) {
  __m512i quads[Depth];
#pragma GCC unroll 6
  for (int first = 0; first < Depth; first += kQuad) {
    __m512i rows[kQuad];
    for (int i = 0; i < kQuad; ++i) {
      const int8_t* bytes = patch.at(std::min<int64_t>(first + i, patch.rows - 1), 0);
      prefetch(bytes, Depth == kShallow ? Depth * patch.row_stride : 2 * kWidth);
      rows[i] = load_as_unsigned(bytes, patch.columns);
    }
    interleave_rows(rows, quads + first);
  }
  const int8_t* factors = left.row(0) + k;
  for (int64_t row = 0, rows = left.count(), pitch = left.pitch; row < rows; ++row) {
    __m512i totals[kQuad];
    for (int j = 0; j < kQuad; ++j) totals[j] = Ints::loadu(sums.row(row) + j * Ints::size());
#pragma GCC unroll 6
    for (int i = 0; i < Depth; i += kQuad) {
      int32_t quad = 0;
      std::memcpy(&quad, factors + row * pitch + i, kQuad);
#pragma GCC unroll 4
      for (int j = 0; j < kQuad; ++j)
        totals[j] = add_quad_products(totals[j], quads[i + j], Ints(quad));
    }
    for (int j = 0; j < kQuad; ++j) Ints(totals[j]).store(sums.row(row) + j * Ints::size());
  }
}

// For a weight whose rows are consecutive bytes.
template <int Depth>
[[gnu::flatten]] void add_by_rows(const PaddedRows& left, ByteMatrix right, Sums sums) {
  for (int64_t k = 0; k < right.rows; k += Depth) {
    for (int64_t j = 0; j < right.columns; j += kWidth) {
      const ByteMatrix patch = right.window(k, j, Depth, kWidth);
      const Sums part{sums.data + j, sums.pitch};
      if (patch.rows == Depth && patch.columns == kWidth) {  // compiled without the tests of size
        add_patch<Depth>(left, k, {patch.data, Depth, kWidth, patch.row_stride, 1}, part);
      } else {
        add_patch<Depth>(left, k, patch, part);
      }
    }
  }
  for (int64_t i = 0; i < left.count(); ++i) {
    for (int64_t j = 0; j < right.columns; j += kWidth) restore_column_order(sums.row(i) + j);
  }
}

}  // namespace vnni

void multiply_with_vnni(const Int8Batch& matmul, Range columns) {
  using namespace vnni;
  constexpr int64_t kStretch = 2048;
  const auto& [left, right, rescaling, first_row] = matmul;
  const PaddedRows rows(left);
  const int64_t widest = std::min(kStretch, columns.end - columns.begin);
  const int64_t pitch = divide_rounding_up(widest, kWidth) * kWidth + Ints::size();
  AlignedZeros<int32_t> space(left.rows * pitch);
  const auto add = right.row_stride == 1     ? add_by_columns
                   : left.rows < kRowsAtOnce ? add_by_rows<kShallow>
                                             : add_by_rows<kDeep>;
  const Sums sums{space.data(), pitch};
  for (int64_t first = columns.begin; first < columns.end; first += widest) {
    const ByteMatrix part =
        right.window(0, first, right.rows, std::min(widest, columns.end - first));
    for (int64_t i = 0; i < left.rows; ++i) std::fill_n(sums.row(i), pitch, rows.starts[i]);
    add(rows, part, sums);
    for (int64_t i = 0; i < left.rows; ++i)
      matmul.finish(sums.row(i), i, {first, first + part.columns});
  }
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

#endif

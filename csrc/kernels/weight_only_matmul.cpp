#include "kernels/weight_only_matmul.h"

#include <algorithm>
#include <numeric>

#include "kernels/copy_columns.h"
#include "kernels/formulas.h"

namespace npu_emu::kernels {
namespace {

constexpr int kWeightStreams = kRegisters / 2 / kVectors;  // rows of the weight held in registers
constexpr int64_t kSums = 4096;                            // they stay in the first-level cache
constexpr int64_t kPanelDepth = 256;

// Columns whose sums are taken together. Each row of `sums` is padded to whole blocks.
struct Stretch {
  int64_t first;
  int64_t pitch;
  float* sums;
};

// `codes` is row-major, and starts at row `k` of the weight.
template <typename T, bool HasOffsets, int Rows>
void add_rows(const WeightOnlyMatmul& job, ByteMatrix codes, int64_t k, Stretch stretch) {
  const int64_t parameters = k / job.group_size * job.weight.columns + stretch.first;
  const T* scales = static_cast<const T*>(job.scales) + parameters;
  const T* offsets = HasOffsets ? static_cast<const T*>(job.offsets) + parameters : nullptr;
  const float* x = job.x + k;
  for_each_block({0, codes.columns}, [=, rows = job.rows, depth = job.weight.rows](Block block) {
    const Floats scale = load(scales, block);
    const Floats offset = HasOffsets ? load(offsets, block) : Floats(0);
    std::array<Floats, Rows> weights;
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
      prefetch(codes.at(i, block.start), kWeightStreams * codes.row_stride);
      weights[i] = weight_of_code<T, HasOffsets>(load(codes.at(i, 0), block), scale, offset);
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* sums = stretch.sums + row * stretch.pitch + block.start;
      Floats total = widen(sums);
      // The product of two 16-bit values is exact, so fusing it changes nothing.
      for (int i = 0; i < Rows; ++i) total = fmadd(Floats(x[row * depth + i]), weights[i], total);
      narrow(total, sums);
    }
  });
}

template <typename T, bool HasOffsets>
void add_panel(const WeightOnlyMatmul& job, ByteMatrix panel, int64_t k, Stretch stretch) {
  int64_t row = 0;
  for (; row + kWeightStreams <= panel.rows; row += kWeightStreams) {
    add_rows<T, HasOffsets, kWeightStreams>(job, panel.window(row, 0, kWeightStreams, kSums),
                                            k + row, stretch);
  }
  for (; row < panel.rows; ++row) {
    add_rows<T, HasOffsets, 1>(job, panel.window(row, 0, 1, kSums), k + row, stretch);
  }
}

// For a column whose codes are consecutive.
template <typename T, bool HasOffsets>
float dot_product(const WeightOnlyMatmul& job, const float* x, int64_t column) {
  const int8_t* codes = job.weight.at(0, column);
  Floats total(0);
  for (int64_t k = 0, at = column; k < job.weight.rows; at += job.weight.columns) {
    const Range group{k, k + std::min(job.group_size, job.weight.rows - k)};
    const Floats scale(static_cast<const T*>(job.scales)[at]);
    const Floats offset(HasOffsets ? static_cast<const T*>(job.offsets)[at] : T(0));
    for_each_block(group, [=, &total](Block block) {
      Floats weights =
          weight_of_code<T, HasOffsets>(load_and_prefetch(codes, block), scale, offset);
      if (block.size < kBlock) weights = keep_by_bits(weights, (1U << block.size) - 1);
      total = fmadd(load(x, block), weights, total);
    });
    k = group.end;
  }
  std::array<float, kBlock> lanes;
  total.store(lanes.data());
  return std::accumulate(lanes.begin(), lanes.end(), 0.0F);
}

// A weight that is not row-major is made so, a narrow panel at a time. One row does not repay that.
template <typename T, bool HasOffsets>
void add_stretch(const WeightOnlyMatmul& job, ByteMatrix weight, Stretch stretch) {
  if (weight.column_stride == 1) return add_panel<T, HasOffsets>(job, weight, 0, stretch);
  if (weight.row_stride == 1 && job.rows == 1) {
    for (int64_t i = 0; i < weight.columns; ++i) {
      stretch.sums[i] = dot_product<T, HasOffsets>(job, job.x, stretch.first + i);
    }
    return;
  }
  alignas(64) std::array<int8_t, kPanelDepth * kBlock> panel;
  for (int64_t k = 0; k < weight.rows; k += kPanelDepth) {
    const ByteMatrix part = weight.window(k, 0, kPanelDepth, kBlock);
    for (int64_t column = 0; column < part.columns; ++column) {
      for (int64_t line = 0; line < kPanelDepth; line += kCacheLine) {
        prefetch(part.at(0, column), kPanelDepth + line);
      }
    }
    copy_columns(part.transposed(), panel.data(), kBlock);
    add_panel<T, HasOffsets>(job, {panel.data(), part.rows, part.columns, kBlock, 1}, k, stretch);
  }
}

template <typename T>
void multiply(const WeightOnlyMatmul& job, T* out, Range columns) {
  alignas(64) std::array<float, kSums> sums;
  const int64_t pitch = job.weight.column_stride == 1 ? kSums / job.rows / kBlock * kBlock : kBlock;
  for (int64_t first = columns.begin; first < columns.end; first += pitch) {
    const int64_t width = std::min(pitch, columns.end - first);
    std::fill_n(sums.begin(), job.rows * pitch, 0);
    (job.offsets != nullptr
         ? add_stretch<T, true>
         : add_stretch<T, false>)(job, job.weight.window(0, first, job.weight.rows, width),
                                  {first, pitch, sums.data()});
    for (int64_t row = 0; row < job.rows; ++row) {
      for_each_block({0, width}, [&](Block block) {
        store(load(&sums[row * pitch], block) + load(job.biases + first, block),
              out + row * job.weight.columns + first, block);
      });
    }
  }
}

}  // namespace

template <Isa>
void WeightOnlyMatmul::run(Range columns) const {
  with_type<Half, BFloat16>(out, [&](auto* result) { multiply(*this, result, columns); });
}

template void WeightOnlyMatmul::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

#include "kernels/few_rows_matmul.h"

#include <algorithm>
#include <cmath>

#include "kernels/copy_columns.h"
#include "kernels/formulas.h"

namespace npu_emu::kernels {
namespace {

constexpr int kWeightStreams = kRegisters / 2 / kVectors;  // rows of the weight held in registers
constexpr int kRowsTogether = std::max(kWeightStreams / 2, 2);  // of x, with sums in registers
constexpr int64_t kSums = 4096;  // they stay in the first-level cache
constexpr int64_t kPanelDepth = 256;

// The three ways from what is stored to a weight.
enum class Decoding : uint8_t { kAsStored, kScaled, kWithOffsets };

// Columns whose sums are taken together. Each row of `sums` is padded to whole blocks.
struct Stretch {
  Range columns;
  int64_t pitch;
  float* sums;
};

// One batch of the job.
template <typename Stored, typename T, Decoding How>
struct FewRows {
  const FewRowsMatmul& job;
  const float* x;
  const Stored* elements;

  static Floats decode(const Floats& stored, const Floats& scale, const Floats& offset) {
    if constexpr (How == Decoding::kAsStored) return stored;
    if constexpr (How == Decoding::kScaled) return weight_of_code<T>(stored, scale);
    return weight_of_code<T>(stored, scale, offset);
  }

  // A parameter that the job lacks is 0.
  static Floats parameters(const void* all, Block block) {
    return all == nullptr ? Floats(0) : load(static_cast<const T*>(all), block);
  }
  static Floats parameter(const void* all, int64_t index) {
    return Floats(all == nullptr ? T(0) : static_cast<const T*>(all)[index]);
  }

  // Adds rows k to k + Rows of the weight. The stretch's part of them starts at element `first` of
  // `rows`, and they lie `stride` apart.
  template <int Rows>
  [[gnu::flatten]] void add_rows(const Stored* rows, int64_t first, int64_t stride, int64_t k,
                                 Stretch stretch) const {
    const int64_t first_parameter = k / job.group_size * job.weight.columns + stretch.columns.begin;
    const auto add_block = [=, inputs = x + k, scales = job.scales, offsets = job.offsets,
                            height = job.rows, depth = job.weight.rows](Block block) {
      const Floats scale = parameters(scales, {first_parameter + block.start, block.size});
      const Floats offset = parameters(offsets, {first_parameter + block.start, block.size});
      std::array<Floats, Rows> weights;
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        const Block part{first + i * stride + block.start, block.size};
        prefetch_block(rows, part, kWeightStreams * stride);
        weights[i] = decode(load(rows, part), scale, offset);
      }
      for (int64_t row = 0; row < height; ++row) {
        float* sums = stretch.sums + row * stretch.pitch + block.start;
        Floats total = widen(sums);
        for (int i = 0; i < Rows; ++i)
          total = fused_multiply_add(Floats(inputs[row * depth + i]), weights[i], total);
        narrow(total, sums);
      }
    };
    for_each_block({0, stretch.columns.end - stretch.columns.begin}, add_block);
  }

  void add_panel(const Stored* rows, int64_t first, int64_t stride, Range depth,
                 Stretch stretch) const {
    int64_t k = depth.begin;
    for (; k + kWeightStreams <= depth.end; k += kWeightStreams, first += kWeightStreams * stride)
      add_rows<kWeightStreams>(rows, first, stride, k, stretch);
    for (; k < depth.end; ++k, first += stride) add_rows<1>(rows, first, stride, k, stretch);
  }

  // Multiplies Rows rows of x, from `row` on, by a column whose elements are consecutive.
  template <int Rows>
  [[gnu::flatten]] void dot_products(int64_t row, int64_t column, Stretch stretch) const {
    const int64_t depth = job.weight.rows;
    const int64_t first = column * job.weight.column_stride;
    std::array<Floats, Rows> totals;
    totals.fill(Floats(0));
    for (int64_t k = 0, at = column; k < depth; at += job.weight.columns) {
      const Range group{k, k + std::min(job.group_size, depth - k)};
      const Floats scale = parameter(job.scales, at);
      const Floats offset = parameter(job.offsets, at);
      for_each_block(group, [=, &totals, rows = x + row * depth, elements = elements](Block block) {
        const Floats stored = load_and_prefetch(elements, {first + block.start, block.size});
        const Floats weights = within(block, decode(stored, scale, offset));
#pragma GCC unroll 4
        for (int i = 0; i < Rows; ++i)
          totals[i] = fused_multiply_add(load(rows + i * depth, block), weights, totals[i]);
      });
      k = group.end;
    }
    float* sums = stretch.sums + column - stretch.columns.begin;
    for (int i = 0; i < Rows; ++i) sums[(row + i) * stretch.pitch] = sum_of(totals[i]);
  }

  // The codes are made row-major, a narrow panel at a time.
  void add_transposed_panels(Stretch stretch) const {
    const auto& weight = job.weight;
    const ByteMatrix all{elements, weight.rows, weight.columns, weight.row_stride,
                         weight.column_stride};
    alignas(64) std::array<int8_t, kPanelDepth * kBlock> panel;
    for (int64_t k = 0; k < weight.rows; k += kPanelDepth) {
      const ByteMatrix part = all.window(k, stretch.columns.begin, kPanelDepth,
                                         stretch.columns.end - stretch.columns.begin);
      for (int64_t column = 0; column < part.columns; ++column) {
        for (int64_t line = 0; line < kPanelDepth; line += kCacheLine) {
          prefetch(part.at(0, column), kPanelDepth + line);
        }
      }
      copy_columns(part.transposed(), panel.data(), kBlock);
      add_panel(panel.data(), 0, kBlock, {k, k + part.rows}, stretch);
    }
  }

  void sum(Stretch stretch) const {
    const auto& weight = job.weight;
    std::fill_n(stretch.sums, job.rows * stretch.pitch, 0);
    if (weight.column_stride == 1)
      return add_panel(elements, stretch.columns.begin, weight.row_stride, {0, weight.rows},
                       stretch);
    if constexpr (std::is_same_v<Stored, int8_t>) {
      if (job.rows > 1 || weight.row_stride != 1) return add_transposed_panels(stretch);
    }
    for (int64_t column = stretch.columns.begin; column < stretch.columns.end; ++column) {
      int64_t row = 0;
      for (; row + kRowsTogether <= job.rows; row += kRowsTogether)
        dot_products<kRowsTogether>(row, column, stretch);
      for (; row < job.rows; ++row) dot_products<1>(row, column, stretch);
    }
  }
};

template <typename T, typename Stored>
void sum_stretch(const FewRowsMatmul& job, const float* x, const Stored* elements,
                 Stretch stretch) {
  if constexpr (std::is_same_v<Stored, T>) {
    FewRows<Stored, T, Decoding::kAsStored>{job, x, elements}.sum(stretch);
  } else {
    if (job.offsets == nullptr) {
      FewRows<Stored, T, Decoding::kScaled>{job, x, elements}.sum(stretch);
      // A NaN may come from a scale that is too large for the short formula.
      const auto is_nan = [](float sum) { return std::isnan(sum); };
      if (std::none_of(stretch.sums, stretch.sums + job.rows * stretch.pitch, is_nan)) return;
    }
    FewRows<Stored, T, Decoding::kWithOffsets>{job, x, elements}.sum(stretch);
  }
}

template <typename Out>
void write_stretch(const FewRowsMatmul& job, Stretch stretch, Out* out) {
  const auto [first, end] = stretch.columns;
  for (int64_t row = 0; row < job.rows; ++row) {
    for_each_block({0, end - first}, [&, first = first](Block block) {
      const Floats sums = load(stretch.sums + row * stretch.pitch, block);
      store(job.biases == nullptr ? sums : sums + load(job.biases + first, block),
            out + row * job.weight.columns + first, block);
    });
  }
}

template <typename T, typename Stored>
void multiply(const FewRowsMatmul& job, const Stored* elements, Range all_columns) {
  const auto& weight = job.weight;
  alignas(64) std::array<float, kSums> sums;
  const int64_t widest = weight.column_stride == 1 ? kSums / job.rows / kBlock * kBlock : kBlock;
  for (int64_t start = all_columns.begin; start < all_columns.end;) {
    const int64_t batch = start / weight.columns;
    const int64_t first = start % weight.columns;
    const int64_t width = std::min({widest, weight.columns - first, all_columns.end - start});
    const Stretch stretch{
        {first, first + width}, divide_rounding_up(width, kBlock) * kBlock, sums.data()};
    sum_stretch<T>(job, job.x + batch * job.rows * weight.rows,
                   elements + batch * weight.batch_stride, stretch);
    with_type<T, float>(job.out, [&](auto* out) {
      write_stretch(job, stretch, out + batch * job.rows * weight.columns);
    });
    start += width;
  }
}

}  // namespace

template <Isa>
void FewRowsMatmul::run(Range all_columns) const {
  with_type<Half, BFloat16>(Target{nullptr, precision}, [&](auto* rounded) {
    using T = Pointee<decltype(rounded)>;
    with_type<int8_t, Int4Pair, T>(
        weight.elements, [&](auto* elements) { multiply<T>(*this, elements, all_columns); });
  });
}

template void FewRowsMatmul::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

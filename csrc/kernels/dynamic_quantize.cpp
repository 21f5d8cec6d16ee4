#include "kernels/dynamic_quantize.h"

#include "kernels/formulas.h"
#include "kernels/narrow_floats.h"
#include "kernels/peak.h"

namespace npu_emu::kernels {
namespace {

// Zeros are divided by 0 here, or multiplied by infinity. That gives NaN, which is stored as 0.

template <typename In, typename Code>
void quantize_row(const DynamicQuantize& job, const In* x, Code* codes, int64_t row) {
  using Method = DynamicQuantize::Method;
  const Range elements{row * job.row_length, (row + 1) * job.row_length};
  const auto read = [x, smooth = job.smooth, first = elements.begin](Block block) {
    const Floats values = load_and_prefetch(x, block);
    return smooth == nullptr ? values : values * load(smooth, {block.start - first, block.size});
  };
  Peak of_row;
  for_each_block(elements, [&of_row, read](Block block) { of_row.take(read(block)); });
  const float peak = of_row.value();
  const float scale = job.scales[row] = peak * (1 / job.largest);

  if (NarrowFloat<Code> || job.method == Method::kDivide) {
    for_each_block(elements,
                   [=](Block block) { store(read(block) / Floats(scale), codes, block); });
  } else if (job.method == Method::kMultiplyInFloat16) {
    const float factor = Half(peak <= 1e-12F ? 0 : job.largest / peak);
    for_each_block(elements, [=](Block block) {
      store(round_away(round_to<Half>(read(block) * Floats(factor))), codes, block);
    });
  } else {
    const float factor = job.largest / peak;
    for_each_block(elements,
                   [=](Block block) { store(read(block) * Floats(factor), codes, block); });
  }
}

template <typename In, typename Code>
void quantize_tile(const TileQuantize& job, const In* x, Code* codes, int64_t index) {
  const int64_t across = divide_rounding_up(job.matrix.columns, job.tile.columns);
  const int64_t down = divide_rounding_up(job.matrix.rows, job.tile.rows);
  const int64_t top = index / across % down * job.tile.rows;
  const int64_t left = index % across * job.tile.columns;
  const int64_t right = std::min(left + job.tile.columns, job.matrix.columns);
  const auto over_tile = [&](auto body) {
    for (int64_t row = top; row < std::min(top + job.tile.rows, job.matrix.rows); ++row) {
      const int64_t first = (index / across / down * job.matrix.rows + row) * job.matrix.columns;
      for_each_block({first + left, first + right}, body);
    }
  };
  Peak peak;
  over_tile([&peak, x](Block block) { peak.take(load_and_prefetch(x, block)); });
  float scale = peak.value() / job.largest;
  if (std::isfinite(scale)) scale = std::min(scale, job.ceiling);
  job.scales[index] = scale;
  over_tile([=](Block block) { store(load(x, block) / Floats(scale), codes, block); });
}

}  // namespace

template <Isa>
void DynamicQuantize::run(Range rows) const {
  with_float_type(x, [&](auto* input) {
    with_type<int8_t, Int4Pair, E4M3, E5M2, HiFloat8>(codes, [&](auto* output) {
      for (int64_t row = rows.begin; row < rows.end; ++row) quantize_row(*this, input, output, row);
    });
  });
}

template void DynamicQuantize::run<kThisIsa>(Range) const;

template <Isa>
void TileQuantize::run(Range tiles) const {
  with_float_type(x, [&](auto* input) {
    with_type<int8_t, E4M3, E5M2, HiFloat8>(codes, [&](auto* output) {
      for (int64_t i = tiles.begin; i < tiles.end; ++i) quantize_tile(*this, input, output, i);
    });
  });
}

template void TileQuantize::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

#include "kernels/dynamic_quantize.h"

#include <c10/util/bit_cast.h>

#include <algorithm>
#include <cmath>

#include "kernels/formulas.h"

namespace npu_emu::kernels {
namespace {

// Magnitudes order as their bits do, with NaN above all the rest, so a NaN is never lost.
template <typename Read>
float peak_of(Range columns, Read read) {
  Ints peaks(0);
  for_each_block(columns, [&peaks, read](Block block) {
    const Floats magnitudes = read(block).abs();
    for (int i = 0; i < kVectors; ++i)
      peaks = maximum(peaks, at::vec::cast<int32_t>(magnitudes[i]));
  });
  std::array<int32_t, Ints::size()> lanes;
  peaks.store(lanes.data());
  const auto peak = c10::bit_cast<float>(*std::max_element(lanes.begin(), lanes.end()));
  return std::isnan(peak) ? std::numeric_limits<float>::quiet_NaN() : peak;
}

template <typename In, typename Code>
void quantize_row(const DynamicQuantize& job, const In* x, Code* codes, int64_t row) {
  constexpr float kHighest = std::is_same_v<Code, Int4Pair> ? 7 : 127;
  const Range elements{row * job.row_length, (row + 1) * job.row_length};
  const auto read = [x, smooth = job.smooth, first = elements.begin](Block block) {
    const Floats values = load_and_prefetch(x, block);
    return smooth == nullptr ? values : values * load(smooth, {block.start - first, block.size});
  };
  const float peak = peak_of(elements, read);
  job.scales[row] = peak * (1 / kHighest);

  if (job.in_float16) {
    const float factor = Half(peak <= 1e-12F ? 0 : kHighest / peak);
    for_each_block(elements, [=](Block block) {
      store(round_away(round_to<Half>(read(block) * Floats(factor))), codes, block);
    });
  } else {
    // In a row of zeros this is 0 times infinity: NaN, which is stored as 0.
    const float factor = kHighest / peak;
    for_each_block(elements,
                   [=](Block block) { store(read(block) * Floats(factor), codes, block); });
  }
}

}  // namespace

template <Isa>
void DynamicQuantize::run(Range rows) const {
  with_float_type(x, [&](auto* input) {
    with_type<int8_t, Int4Pair>(codes, [&](auto* output) {
      for (int64_t row = rows.begin; row < rows.end; ++row) quantize_row(*this, input, output, row);
    });
  });
}

template void DynamicQuantize::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

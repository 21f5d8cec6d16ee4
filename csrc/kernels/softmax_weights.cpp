#include "kernels/softmax_weights.h"

#include <algorithm>
#include <cmath>

#include "kernels/formulas.h"

namespace npu_emu::kernels {
namespace {

// NaN if there is one among the scores.
float largest_score(const float* scores, int64_t count, float so_far) {
  const int64_t whole = count / kBlock * kBlock;
  Floats peaks(so_far);
  for (int64_t i = 0; i < whole; i += kBlock) peaks = maximum(peaks, widen(scores + i));
  std::array<float, 2 * kBlock> rest;
  peaks.store(rest.data());
  const auto end = std::copy(scores + whole, scores + count, rest.begin() + kBlock);
  if (std::any_of(rest.begin(), end, [](float score) { return std::isnan(score); }))
    return std::numeric_limits<float>::quiet_NaN();
  return *std::max_element(rest.begin(), end) + 0.0F;  // builds differ on the larger of 0 and -0
}

}  // namespace

template <Isa>
void SoftmaxWeights::run(Range rows) const {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    float* weights = scores + row * row_length;
    const float largest = max[row] = largest_score(weights, row_length, max[row]);
    Floats total(0);
    for_each_block({0, row_length}, [=, &total](Block block) {
      const Floats values = exponential(load(weights, block) - Floats(largest));
      store(values, weights, block);
      total = total + within(block, values);
    });
    store(Floats(sum_of(total)), sums, {row, 1});
  }
}

template void SoftmaxWeights::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

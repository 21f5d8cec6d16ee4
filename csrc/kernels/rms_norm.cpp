#include "kernels/rms_norm.h"

#include <algorithm>
#include <cmath>

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
namespace {

// Stretches are added in float64, so that the error does not grow with the row.
template <typename Read>
float sum_of_squares(Range elements, Read read) {
  constexpr int64_t kElements = 2048;
  double total = 0;
  for (int64_t start = elements.begin; start < elements.end; start += kElements) {
    Floats squares(0);
    for_each_block({start, std::min(start + kElements, elements.end)},
                   [&squares, read](Block block) {
                     const Floats values = read(block);
                     squares = squares + values * values;
                   });
    total += sum_of(squares);
  }
  return static_cast<float>(total);
}

template <bool Adds, typename In, typename Out>
void normalize_rows(const RmsNorm& job, const In* x, Out* y, Range rows) {
  const auto* addend = static_cast<const In*>(job.addend);
  const int64_t count = (rows.end - rows.begin) * job.row_length;
  const Output sums(static_cast<In*>(job.sum), count);
  const Output results(y, count);
  const auto read = [=](Block block) {
    const Floats values = load_and_prefetch(x, block);
    if constexpr (!Adds) return values;
    const Floats exact = values + load_and_prefetch(addend, block);
    return std::is_same_v<In, Half> ? round_to<Half>(exact) : exact;
  };
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const Range elements{row * job.row_length, (row + 1) * job.row_length};
    const float mean = sum_of_squares(elements, read) / static_cast<float>(job.row_length);
    const float rstd = 1 / std::sqrt(mean + job.epsilon);
    job.rstd[row] = std::isnan(rstd) ? std::numeric_limits<float>::quiet_NaN() : rstd;
    for_each_block(elements, [=, factors = job.factors, length = job.row_length](Block block) {
      prefetch_block(x, block, length);  // memory would be idle during this second pass
      if constexpr (Adds) prefetch_block(addend, block, length);
      const Floats values = read(block);
      if constexpr (Adds) sums.write(values, block);
      const Floats normalized = Adds ? round_to<Out>(values * Floats(rstd)) : values * Floats(rstd);
      results.write(normalized * load(factors, {block.start - elements.begin, block.size}), block);
    });
  }
  sums.finish();
  results.finish();
}

}  // namespace

template <Isa>
void RmsNorm::run(Range rows) const {
  with_float_type(x, [&](auto* input) {
    using In = Pointee<decltype(input)>;
    if (addend == nullptr)
      return normalize_rows<false>(*this, input, static_cast<In*>(y.data), rows);
    with_type<In, float>(y,
                         [&](auto* output) { normalize_rows<true>(*this, input, output, rows); });
  });
}

template void RmsNorm::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

#include "kernels/rescale.h"

#include <algorithm>

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

void rescale(const Rescaling& how, int32_t* sums, int64_t row, Range columns) {
  const int64_t count = columns.end - columns.begin;
  const int64_t first_bias = row / how.rows_per_bias * how.columns + columns.begin;
  const int32_t* int_biases = how.int_biases + first_bias;
  for (int64_t i = 0; i < count; ++i) {  // wraps, as int32 hardware does
    sums[i] = static_cast<int32_t>(int64_t{sums[i]} + int_biases[i]);
  }
  const float* scales = how.scales + columns.begin;
  const float* addends = how.addends + first_bias;
  const float row_scale = how.row_scales[row % how.row_scale_count];
  with_type<int32_t, int8_t, Half, BFloat16>(how.out, [&](auto* matrix) {
    using Out = Pointee<decltype(matrix)>;
    Out* out = matrix + row * how.columns + columns.begin;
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

}  // namespace CPU_CAPABILITY

template <Isa>
void Rescale::run(Range rows) const {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    rescale(rescaling, sums + row * rescaling.columns, first_row + row, {0, rescaling.columns});
  }
}

template void Rescale::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

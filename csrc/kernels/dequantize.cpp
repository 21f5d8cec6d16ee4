#include "kernels/dequantize.h"

#include "kernels/formulas.h"
#include "kernels/traversal.h"

namespace npu_emu::kernels {

template <Isa>
void Dequantize::run(Range elements) const {
  if (in_float16) {
    const auto* input = static_cast<const int8_t*>(codes.data);
    auto* output = static_cast<Half*>(values.data);
    return for_each_channel_block(
        channels, elements, [=](Block block, const Floats& scale, const Floats& zero_point) {
          store(round_to<Half>(load(input, block) - zero_point) * scale, output, block);
        });
  }
  with_type<int8_t, uint8_t, int32_t, Int4Pair>(codes, [&](auto* input) {
    with_float_type(values, [&](auto* output) {
      for_each_channel_block(
          channels, elements, [=](Block block, const Floats& scale, const Floats& zero_point) {
            store(value_of_code(load(input, block), scale, zero_point), output, block);
          });
    });
  });
}

template void Dequantize::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

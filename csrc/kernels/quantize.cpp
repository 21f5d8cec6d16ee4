#include "kernels/quantize.h"

#include "kernels/formulas.h"
#include "kernels/traversal.h"

namespace npu_emu::kernels {

template <Isa>
void Quantize::run(Range elements) const {
  with_float_type(x, [&](auto* input) {
    with_type<int8_t, uint8_t, int32_t>(codes, [&](auto* output) {
      for_each_channel_block(
          channels, elements, [=](Block block, const Floats& scale, const Floats& zero_point) {
            store(unrounded_code(load(input, block), scale, zero_point), output, block);
          });
    });
  });
}

template void Quantize::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

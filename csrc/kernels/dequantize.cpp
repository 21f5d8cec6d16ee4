#include "kernels/dequantize.h"

#include "kernels/formulas.h"
#include "kernels/narrow_floats.h"
#include "kernels/traversal.h"

namespace npu_emu::kernels {

template <Isa>
void Dequantize::run(Range elements) const {
  with_type<int8_t, uint8_t, int32_t, Int4Pair, E4M3, E5M2, HiFloat8, E2M1Pair, E1M2Pair>(
      codes, [&](auto* input) {
        with_float_type(values, [&](auto* output) {
          for_each_channel_block(
              channels, elements, [=](Block block, const Floats& scale, const Floats& zero_point) {
                store(value_of_code(load(input, block), scale, zero_point), output, block);
              });
        });
      });
}

template void Dequantize::run<kThisIsa>(Range) const;

template <Isa>
void UnpackInt4::run(Range elements) const {
  for_each_block(elements, [job = *this](Block block) {
    store(load(static_cast<const Int4Pair*>(job.packed), block), job.codes, block);
  });
}

template void UnpackInt4::run<kThisIsa>(Range) const;

template <Isa>
void DequantizeWeight::run(Range elements) const {
  with_type<Half, BFloat16>(Target{nullptr, type}, [&](auto* rounded) {
    for_each_channel_block(
        channels, elements, [job = *this](Block block, const Floats& scale, const Floats& offset) {
          using T = Pointee<decltype(rounded)>;
          store(weight_of_code<T>(load_and_prefetch(job.codes, block), scale, offset), job.weights,
                block);
        });
  });
}

template void DequantizeWeight::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

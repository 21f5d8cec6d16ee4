#include "kernels/apply_mask.h"

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
namespace {

template <typename In, typename Out>
void apply_mask(const In* x, const uint8_t* mask, float factor, Out* out, Range elements) {
  const Output output(out, elements.end - elements.begin);
  for_each_block(elements, [=](Block block) {
    uint32_t bits = 0;
    std::memcpy(&bits, mask + block.start / 8, sizeof bits);
    const Floats kept = keep_by_bits(load_and_prefetch(x, block) * Floats(factor), bits);
    output.write(std::is_same_v<In, Out> ? kept : round_to<In>(kept), block);
  });
  output.finish();
}

}  // namespace

template <Isa>
void ApplyMask::run(Range elements) const {
  with_float_type(x, [&](auto* input) {
    with_float_type(out, [&](auto* output) { apply_mask(input, mask, factor, output, elements); });
  });
}

template void ApplyMask::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

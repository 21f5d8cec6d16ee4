#include "kernels/apply_mask.h"

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
namespace {

template <typename In, typename Out>
void apply_mask(const ApplyMask job, const In* x, Out* out, Range elements) {
  const Output output(out, elements.end - elements.begin);
  for_each_block(elements, [=](Block block) {
    uint32_t bits = 0;
    std::memcpy(&bits, job.mask + block.start / 8, sizeof bits);
    const Floats values = load_and_prefetch(x, block);
    const Floats factor(job.factor);
    const Floats kept =
        job.multiplies ? values * keep_by_bits(factor, bits) : keep_by_bits(values * factor, bits);
    output.write(std::is_same_v<In, Out> ? kept : round_to<In>(kept), block);
  });
  output.finish();
}

}  // namespace

template <Isa>
void ApplyMask::run(Range elements) const {
  with_float_type(x, [&](auto* input) {
    with_float_type(out, [&](auto* output) { apply_mask(*this, input, output, elements); });
  });
}

template void ApplyMask::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

#include "kernels/fake_quantize.h"

#include <utility>

#include "kernels/formulas.h"
#include "kernels/traversal.h"

namespace npu_emu::kernels {
namespace {

// Spans end anywhere, so a block's bits need not start a byte.
class BitWriter {
 public:
  explicit BitWriter(uint8_t* target) : target_(target) {}

  void append(uint32_t bits, int64_t count) {
    pending_ |= (bits & ((uint64_t{1} << count) - 1)) << pending_count_;
    pending_count_ += count;
    if (pending_count_ >= 32) write_word();
  }

  void finish() {
    if (pending_count_ > 0) write_word();
  }

 private:
  void write_word() {
    const auto word = static_cast<uint32_t>(pending_);
    pending_ >>= 32;
    pending_count_ -= 32;
    std::memcpy(std::exchange(target_, target_ + sizeof word), &word, sizeof word);
  }

  uint8_t* target_;
  uint64_t pending_ = 0;
  int64_t pending_count_ = 0;
};

template <typename T>
void fake_quantize(const FakeQuantize& job, const T* x, Range elements, BitWriter* in_range) {
  auto* out = static_cast<T*>(job.out.data);
  const auto lowest = static_cast<float>(job.lowest_code);
  const auto highest = static_cast<float>(job.highest_code);
  // Exact in float32, unlike the highest int32.
  const auto too_high = static_cast<float>(job.highest_code + 1);
  for_each_channel_block(
      job.channels, elements, [=](Block block, const Floats& scale, const Floats& zero_point) {
        const Floats rounded =
            unrounded_code(load_and_prefetch(x, block), scale, zero_point).round();
        // Adding 0 turns -0 into +0, as passing through an integer does.
        const Floats code =
            clamp(nan_to_zero(rounded), Floats(lowest), Floats(highest)) + Floats(0);
        store(value_of_code(code, scale, zero_point), out, block);
        if (in_range == nullptr) return;
        in_range->append(bits_within(rounded, lowest, too_high), block.size);
      });
}

}  // namespace

template <Isa>
void FakeQuantize::run(Range elements) const {
  with_float_type(x, [&](auto* input) {
    if (in_range == nullptr) return fake_quantize(*this, input, elements, nullptr);
    BitWriter writer(in_range + elements.begin / 8);
    fake_quantize(*this, input, elements, &writer);
    writer.finish();
  });
}

template void FakeQuantize::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

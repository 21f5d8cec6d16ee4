// Note [Guarded multiplication]
// Ascend's code is the rounded t = fl(fl(x / scale) + zero_point), and the division is slow. We
// compute t + 1/2 in fixed point instead, in units of 2^-16 and with a margin of 8 units:
//
//   v = round(x * fl(65536 / scale) + fl(65536 * zero_point + 32768 + 8))
//
// The code is v >> 16, unless the low 16 bits of v are below 16. Then t may be on either side of a
// tie, and the block is divided after all. So is a block with NaN, or with a v beyond int32.
//
// Why that is exact. Both t and v are monotonic in x, so it is enough to compare them near a tie.
// The ties between 8-bit codes have |t| < 255. With |zero_point| <= 256, |x / scale| < 512 there.
// If 65536 / scale is a normal number, the roundings are at most these many units:
//
//   x / scale                        1     half a last place of a number below 512
//   adding zero_point                1/2   the same, below 256
//   65536 / scale                    2     a relative 2^-24 of a product below 2^25
//   the product, if it is not fused  1     half a last place, below 2^25
//   the addend                       1     the same
//   the sum, and then the int32      1     at most 1/2 each, below 2^24
//
// So v is within 6.5 of 65536 * t + 32768 + 8. A tie has the low bits 8, and a v that passes the
// guard is at least 8 away from that. Therefore t is strictly on the same side of the tie.
//
// A channel that breaks one of the two conditions gets NaN as its factor, and is always divided.
#pragma once

#include <optional>
#include <vector>

#include "kernels/formulas.h"
#include "kernels/traversal.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// The two constants of each channel.
struct Multipliers {
  explicit Multipliers(const Channels& channels)
      : factors(channels.count), addends(channels.count) {
    using Limits = std::numeric_limits<float>;
    for_each_block({0, channels.count}, [&](Block block) {
      const Floats factor = Floats(65536) / load(channels.scales, block);
      const Floats zero_point = load(channels.zero_points, block);
      const Floats is_proven = (factor.abs() >= Floats(Limits::min())) &
                               (factor.abs() <= Floats(Limits::max())) &
                               (zero_point.abs() <= Floats(256));
      store(Floats::blendv(Floats(Limits::quiet_NaN()), factor, is_proven), factors.data(), block);
      store(zero_point * Floats(65536) + Floats(32768 + kNearWhole / 2.0F), addends.data(), block);
    });
  }

  std::vector<float> factors;
  std::vector<float> addends;
};

template <typename In, typename Code>
void divide_block(const In* x, Code* codes, const Span& span, Block block) {
  const Block parameters = span.parameters_of(block);
  store(unrounded_code(load_and_prefetch(x, block), load(span.scales, parameters),
                       load(span.zero_points, parameters)),
        codes, block);
}

// `scaled` gives a block's v. Where ties follow one another, the multiplication would be wasted, so
// each further miss divides twice as many blocks without trying.
template <typename In, typename Code, typename Scale>
[[gnu::flatten]] void multiply_span(const In* x, Code* codes, Span span, Scale scaled) {
  constexpr int64_t kRecently = 4 * kBlock;
  const int64_t end = span.range.end;
  int64_t stretch = kBlock;
  for (int64_t start = span.range.begin; start < end;) {
    const int64_t last_miss = start;
    for (; start + kBlock <= end; start += kBlock) {
      const Block block{start, kBlock};
      if (!narrow_fixed_point(scaled(load_and_prefetch(x, block), block), codes + start)) break;
    }
    stretch = start - last_miss < kRecently ? 2 * stretch : kBlock;
    for_each_block({start, std::min(start + stretch, end)},
                   [=](Block block) { divide_block(x, codes, span, block); });
    start += stretch;
  }
}

// Rounding::kAscend, to int8 or uint8.
template <typename In, typename Code>
void quantize_by_multiplying(const In* x, Code* codes, const Channels& channels, Range elements) {
  constexpr int64_t kUsesThatRepay = 8;
  std::optional<Multipliers> all;
  for_each_span(channels, elements, [&](const Span& span) {
    if (span.channel == Span::kMixedChannels ||
        elements.end - elements.begin < kUsesThatRepay * channels.count) {
      return for_each_block(span.range, [=](Block block) { divide_block(x, codes, span, block); });
    }
    if (!all) all.emplace(channels);
    const float* factors = &all->factors[span.channel];
    const float* addends = &all->addends[span.channel];
    if (span.step == 0) {
      const auto scaled = [factor = Floats(*factors), addend = Floats(*addends)](
                              const Floats& values, Block) {
        return fmadd(values, factor, addend);
      };
      return multiply_span(x, codes, span, scaled);
    }
    multiply_span(x, codes, span, [=](const Floats& values, Block block) {
      const Block parameters{block.start - span.range.begin, kBlock};
      return fmadd(values, load(factors, parameters), load(addends, parameters));
    });
  });
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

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
// If 65536 / scale is a normal number, the roundings are at most this many units:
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
// A channel whose |zero_point| is above 256, or whose 65536 / scale is not normal, gets NaN as its
// factor, and is always divided.
#pragma once

#include <vector>

#include "kernels/channels.h"
#include "kernels/formulas.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// A run, or a row of channels, must fill a block. And each channel's constants must be used often.
inline bool suits_multiplication(const Channels& channels, Range elements) {
  constexpr int64_t kUsesThatRepay = 8;
  return (channels.run == 1 ? channels.count : channels.run) >= kBlock &&
         elements.end - elements.begin >= kUsesThatRepay * std::max<int64_t>(channels.count, 256);
}

// Rounding::kAscend, to int8 or uint8.
template <typename In, typename Code>
class GuardedMultiplication {
 public:
  GuardedMultiplication(const In* x, Code* codes, const Channels& channels)
      : x_(x), codes_(codes), channels_(channels) {
    using Limits = std::numeric_limits<float>;
    for_each_block({0, channels.count}, [&](Block block) {
      const Floats factor = Floats(65536) / load(channels.scales, block);
      const Floats zero_point = load(channels.zero_points, block);
      const Floats is_proven = (factor.abs() >= Floats(Limits::min())) &
                               (factor.abs() <= Floats(Limits::max())) &
                               (zero_point.abs() <= Floats(256));
      factors_.push_back(Floats::blendv(Floats(Limits::quiet_NaN()), factor, is_proven));
      addends_.push_back(zero_point * Floats(65536) + Floats(32768 + kNearWhole / 2.0F));
    });
  }

  void quantize(Range elements) const {
    channels_.run == 1 ? by_rows(elements) : by_runs(elements);
  }

 private:
  template <typename Reader>
  struct Constants {
    Reader factor;
    Reader addend;
    Reader scale;
    Reader zero_point;
  };

  // `reader_of` turns an array with a value for each channel into a function of a block.
  template <typename Make>
  auto constants(Make reader_of) const {
    const auto floats = [](const auto& blocks) {
      return reinterpret_cast<const float*>(blocks.data());
    };
    return Constants<decltype(reader_of(nullptr))>{
        reader_of(floats(factors_)), reader_of(floats(addends_)), reader_of(channels_.scales),
        reader_of(channels_.zero_points)};
  }

  [[gnu::flatten]] void by_runs(Range elements) const {
    const int64_t run = channels_.run;
    int64_t channel = elements.begin / run % channels_.count;
    for (int64_t first = elements.begin / run * run; first < elements.end; first += run) {
      const auto of_run = [=](const float* all) {
        return [value = Floats(all[channel])](Block /*block*/) { return value; };
      };
      quantize(overlap({first, first + run}, elements), constants(of_run),
               kPrefetchedBytes / sizeof(In));
      channel = channel + 1 == channels_.count ? 0 : channel + 1;
    }
  }

  // A few rows share each stretch of the constants, while the first-level cache holds it.
  [[gnu::flatten]] void by_rows(Range elements) const {
    constexpr int64_t kChannels = 1024;
    const int64_t count = channels_.count;
    const int64_t band = 8 * count;
    const int64_t ahead = count > kChannels ? band : kPrefetchedBytes / sizeof(In);
    for (int64_t top = elements.begin / count * count; top < elements.end; top += band) {
      for (int64_t channel = 0; channel < count; channel += kChannels) {
        for (int64_t first = top; first < top + band; first += count) {
          const auto of_block = [=](const float* all) {
            return [=](Block block) { return load(all, {block.start - first, block.size}); };
          };
          const Range part{first + channel, first + std::min(channel + kChannels, count)};
          quantize(overlap(part, elements), constants(of_block), ahead);
        }
      }
    }
  }

  static Range overlap(Range a, Range b) {
    return {std::max(a.begin, b.begin), std::min(a.end, b.end)};
  }

  // Where ties follow one another, the multiplication would be wasted. So each further miss divides
  // twice as many blocks without trying.
  template <typename Reader>
  void quantize(Range part, Constants<Reader> with, int64_t ahead) const {
    constexpr int64_t kRecently = 4 * kBlock;
    const In* x = x_;
    Code* codes = codes_;
    const auto read = [&](Block block) {
      prefetch_block(x, block, ahead);
      return load(x, block);
    };
    const auto multiply = [&](int64_t start) {
      const Block block{start, kBlock};
      return narrow_fixed_point(fmadd(read(block), with.factor(block), with.addend(block)),
                                codes + start);
    };
    const int64_t last = part.end - kBlock;  // the last block may overlap the one before it
    int64_t stretch = kBlock;
    for (int64_t start = part.begin; start < part.end; start += stretch) {
      const int64_t last_miss = start;
      while (start < last && multiply(start)) start += kBlock;
      if (start >= last && last >= part.begin) {
        if (multiply(last)) return;
        start = last;
      }
      stretch = start - last_miss < kRecently ? 2 * stretch : kBlock;
      for_each_block({start, std::min(start + stretch, part.end)}, [&](Block block) {
        store(unrounded_code(read(block), with.scale(block), with.zero_point(block)), codes, block);
      });
    }
  }

  const In* x_;
  Code* codes_;
  Channels channels_;
  std::vector<Floats> factors_;  // of each channel, in whole blocks so that loads are aligned
  std::vector<Floats> addends_;
};

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

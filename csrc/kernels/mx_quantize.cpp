#include "kernels/mx_quantize.h"

#include "kernels/formulas.h"
#include "kernels/narrow_floats.h"
#include "kernels/peak.h"

namespace npu_emu::kernels {
namespace {

constexpr int kNanScale = 255;

// The e8m0 byte, from the bits of a group's peak.
template <typename Code>
int shared_scale(int32_t peak, bool clips) {
  constexpr float kLargest = kFormat<Code>.largest;
  constexpr int kTopExponent = std::bit_cast<int32_t>(kLargest) / kBinade - 127;
  if (peak >= kNanScale * kBinade) return kNanScale;
  if (clips) return std::max((peak >> kMantissaBits) - kTopExponent, 0);
  const auto ratio = std::bit_cast<int32_t>(std::bit_cast<float>(peak) / kLargest);
  return ratio <= kBinade / 2 ? 0 : (ratio + kBinade - 1) >> kMantissaBits;
}

// The exact reciprocal of each scale. NaN makes every code of its group +0.
constexpr auto kReciprocalScales = [] {
  std::array<float, 256> factors{0x1p127F};
  for (int byte = 1; byte < kNanScale; ++byte) factors.at(byte) = factors.at(byte - 1) / 2;
  factors.at(kNanScale) = std::numeric_limits<float>::quiet_NaN();
  return factors;
}();

// Storing rounds ties to even, so the other roundings go to a value of the format first.
template <typename Code>
void store_rounded(Floats values, MxQuantize::Rounding rounding, Code* codes, Block block) {
  if (Float4Pair<Code> && rounding != MxQuantize::Rounding::kTiesToEven) {
    const Floats step =
        binade_of<Code>(values.abs()) * Floats(power_of_two(-kFormat<Code>.mantissa_bits));
    const Floats steps = values / step;
    values = (rounding == MxQuantize::Rounding::kDown ? steps.floor() : round_away(steps)) * step;
  }
  store(values, codes, block);
}

// The groups of one index of `outer`.
struct Line {
  int64_t first_row;
  Range rows;  // those that this thread quantizes
  uint8_t* scales;
};

template <typename Visit>
void for_each_line(const MxQuantize& job, Range groups, Visit visit) {
  const int64_t count = divide_rounding_up(job.length, job.group_size);
  for (int64_t outer = groups.begin / count; outer * count < groups.end; ++outer) {
    const auto row_of = [&](int64_t group) {
      return outer * job.length +
             std::clamp<int64_t>((group - outer * count) * job.group_size, 0, job.length);
    };
    visit(Line{outer * job.length,
               {row_of(groups.begin), row_of(groups.end)},
               job.scales + outer * divide_rounding_up(count, 2) * 2 * job.inner});
  }
}

// The usual case: along the last axis, each block is a group. Each step of a scale waits for the
// step before. So the scales of several groups come first, and the processor overlaps their steps.
template <typename In, typename Code>
void quantize_blocks(const MxQuantize job, const In* x, Code* codes, const Line line) {
  constexpr int64_t kElementsAtOnce = 32 * kBlock;
  const auto scale_of = [line](Block block) {
    return line.scales + static_cast<uint64_t>(block.start - line.first_row) / kBlock;
  };
  for (int64_t start = line.rows.begin; start < line.rows.end; start += kElementsAtOnce) {
    const Range some{start, std::min(start + kElementsAtOnce, line.rows.end)};
    for_each_block(some, [=](Block block) {
      Peak peak;
      peak.take(load_and_prefetch(x, block));
      *scale_of(block) = shared_scale<Code>(peak.bits(), job.clips);
    });
    for_each_block(some, [=](Block block) {
      store_rounded(load(x, block) * Floats(kReciprocalScales[*scale_of(block)]), job.rounding,
                    codes, block);
    });
  }
}

// A longer group along the last axis.
template <typename In, typename Code>
void quantize_group(const MxQuantize& job, const In* x, Code* codes, Range elements,
                    uint8_t* scale) {
  Peak peak;
  for_each_block(elements, [&peak, x](Block block) { peak.take(load_and_prefetch(x, block)); });
  *scale = shared_scale<Code>(peak.bits(), job.clips);
  for_each_block(elements, [=, factor = kReciprocalScales[*scale]](Block block) {
    store_rounded(load(x, block) * Floats(factor), job.rounding, codes, block);
  });
}

// Along another axis, each lane has a group of its own.
template <typename In, typename Code>
void quantize_columns(const MxQuantize& job, const In* x, Code* codes, Range rows,
                      uint8_t* scales) {
  for (int64_t column = 0; column < job.inner; column += kBlock) {
    const int64_t width = std::min<int64_t>(kBlock, job.inner - column);
    const auto in_row = [&](int64_t row) { return Block{row * job.inner + column, width}; };
    Floats peaks(0);
    for (int64_t row = rows.begin; row < rows.end; ++row)
      peaks = maximum(peaks, load(x, in_row(row)).abs());
    std::array<float, kBlock> lanes;
    with_canonical_nan(peaks).store(lanes.data());
    for (int64_t i = 0; i < width; ++i) {
      const int scale = shared_scale<Code>(std::bit_cast<int32_t>(lanes[i]), job.clips);
      scales[(column + i) * 2] = scale;
      lanes[i] = kReciprocalScales[scale];
    }
    const Floats factors = Floats::loadu(lanes.data());
    for (int64_t row = rows.begin; row < rows.end; ++row)
      store_rounded(load(x, in_row(row)) * factors, job.rounding, codes, in_row(row));
  }
}

template <typename In, typename Code>
void quantize_line(const MxQuantize& job, const In* x, Code* codes, Line line) {
  if (job.inner == 1 && job.group_size == kBlock) return quantize_blocks(job, x, codes, line);
  for (int64_t start = line.rows.begin; start < line.rows.end; start += job.group_size) {
    const Range rows{start, std::min(start + job.group_size, line.rows.end)};
    const int64_t group = (start - line.first_row) / job.group_size;
    uint8_t* scales = line.scales + group / 2 * 2 * job.inner + group % 2;
    job.inner == 1 ? quantize_group(job, x, codes, rows, scales)
                   : quantize_columns(job, x, codes, rows, scales);
  }
}

}  // namespace

template <Isa>
void MxQuantize::run(Range groups) const {
  with_float_type(x, [&](auto* input) {
    with_type<E4M3, E5M2, E2M1Pair, E1M2Pair>(codes, [&](auto* output) {
      for_each_line(*this, groups, [&](Line line) { quantize_line(*this, input, output, line); });
    });
  });
}

template void MxQuantize::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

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

// One group of each column: some rows of `inner` elements.
struct Group {
  Range rows;
  uint8_t* scales;  // the first column's. Each further one is two bytes on.
};

template <typename Visit>
void for_each_group(const MxQuantize& job, Range groups, Visit visit) {
  const int64_t count = divide_rounding_up(job.length, job.group_size);
  const int64_t pairs = divide_rounding_up(count, 2);
  for (int64_t outer = groups.begin / count; outer * count < groups.end; ++outer) {
    const int64_t first = outer * job.length;
    const int64_t end = std::min(groups.end - outer * count, count);
    for (int64_t j = std::max<int64_t>(groups.begin - outer * count, 0); j < end; ++j) {
      const int64_t start = j * job.group_size;
      visit(Group{{first + start, first + std::min(start + job.group_size, job.length)},
                  job.scales + (outer * pairs + (j >> 1)) * job.inner * 2 + (j & 1)});
    }
  }
}

// A group's elements follow one another. Each step of its scale waits for the step before, so the
// scales of several groups come first, and the processor works on them side by side.
template <typename In, typename Code>
[[gnu::flatten]] void quantize_last_axis(const MxQuantize job, const In* x, Code* codes,
                                         Range groups) {
  constexpr int64_t kGroupsAtOnce = 16;
  for (int64_t first = groups.begin; first < groups.end; first += kGroupsAtOnce) {
    const Range some{first, std::min(first + kGroupsAtOnce, groups.end)};
    for_each_group(job, some, [&](Group group) {
      Peak peak;
      for_each_block(group.rows,
                     [&peak, x](Block block) { peak.take(load_and_prefetch(x, block)); });
      *group.scales = shared_scale<Code>(peak.bits(), job.clips);
    });
    for_each_group(job, some, [&](Group group) {
      const Floats factor(kReciprocalScales[*group.scales]);
      for_each_block(group.rows, [=](Block block) {
        store_rounded(load(x, block) * factor, job.rounding, codes, block);
      });
    });
  }
}

// Each lane has a group of its own.
template <typename In, typename Code>
void quantize_columns(const MxQuantize& job, const In* x, Code* codes, Group group, Block columns) {
  const auto in_row = [&](int64_t row) {
    return Block{row * job.inner + columns.start, columns.size};
  };
  Floats peaks(0);
  for (int64_t row = group.rows.begin; row < group.rows.end; ++row)
    peaks = maximum(peaks, load(x, in_row(row)).abs());
  std::array<float, kBlock> lanes;
  with_canonical_nan(peaks).store(lanes.data());
  for (int64_t i = 0; i < columns.size; ++i) {
    const int scale = shared_scale<Code>(std::bit_cast<int32_t>(lanes[i]), job.clips);
    group.scales[(columns.start + i) * 2] = scale;
    lanes[i] = kReciprocalScales[scale];
  }
  const Floats factors = Floats::loadu(lanes.data());
  for (int64_t row = group.rows.begin; row < group.rows.end; ++row)
    store_rounded(load(x, in_row(row)) * factors, job.rounding, codes, in_row(row));
}

}  // namespace

template <Isa>
void MxQuantize::run(Range groups) const {
  with_float_type(x, [&](auto* input) {
    with_type<E4M3, E5M2, E2M1Pair, E1M2Pair>(codes, [&](auto* output) {
      if (inner == 1) return quantize_last_axis(*this, input, output, groups);
      for_each_group(*this, groups, [&](Group group) {
        for (int64_t start = 0; start < inner; start += kBlock)
          quantize_columns(*this, input, output, group,
                           {start, std::min<int64_t>(kBlock, inner - start)});
      });
    });
  });
}

template void MxQuantize::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

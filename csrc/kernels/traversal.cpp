#include "kernels/traversal.h"

#include <algorithm>
#include <array>

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {
namespace {

using Visit = c10::function_ref<void(const Span&)>;

// A span this long repays its call and its tail.
constexpr int64_t kLongSpan = 256;
constexpr int64_t kTile = 2048;

// Each run of one channel is a span.
void visit_runs(const Channels& channels, Range range, Visit visit) {
  alignas(64) std::array<float, kBlock> scales;
  alignas(64) std::array<float, kBlock> zero_points;
  for (int64_t start = range.begin; start < range.end;) {
    const int64_t run = start / channels.run;
    const int64_t end = std::min(range.end, (run + 1) * channels.run);
    scales.fill(channels.scales[run % channels.count]);
    zero_points.fill(channels.zero_points[run % channels.count]);
    visit({{start, end}, scales.data(), zero_points.data(), 0});
    start = end;
  }
}

// The channels are the last axis, so each row lines up with the parameters as they are.
void visit_rows(const Channels& channels, Range range, Visit visit) {
  for (int64_t start = range.begin; start < range.end;) {
    const int64_t channel = start % channels.count;
    const int64_t end = std::min(range.end, start + channels.count - channel);
    visit({{start, end}, channels.scales + channel, channels.zero_points + channel, 1});
    start = end;
  }
}

// One parameter per element, for a stretch that fits the first-level cache.
struct Tile {
  // Runs are written in whole vectors, and each overwrites the excess of the one before.
  void spell_out(const Channels& channels, Range range) {
    const int64_t size = range.end - range.begin;
    int64_t channel = range.begin / channels.run % channels.count;
    int64_t run_end = channels.run - range.begin % channels.run;
    for (int64_t start = 0; start < size; start = run_end, run_end += channels.run) {
      const Vectorized<float> scale(channels.scales[channel]);
      const Vectorized<float> zero_point(channels.zero_points[channel]);
      for (int64_t i = start; i < std::min(run_end, size); i += kLanes) {
        scale.store(&scales[i]);
        zero_point.store(&zero_points[i]);
      }
      if (++channel == channels.count) channel = 0;
    }
  }

  // Copies the first `period` elements until there are `size`.
  void repeat(int64_t period, int64_t size) {
    for (int64_t done = period; done < size; done *= 2) {
      std::copy_n(scales.begin(), std::min(done, size - done), &scales[done]);
      std::copy_n(zero_points.begin(), std::min(done, size - done), &zero_points[done]);
    }
  }

  alignas(64) std::array<float, kTile + kLanes> scales;
  alignas(64) std::array<float, kTile + kLanes> zero_points;
};

// Short runs and short rows are joined into tiles. A tile of whole periods is filled only once.
void visit_tiles(const Channels& channels, Range range, Visit visit) {
  const int64_t period = channels.count * channels.run;
  const bool repeats = period <= kTile;
  const int64_t length = repeats ? kTile / period * period : kTile;
  Tile tile;
  if (repeats) {
    tile.spell_out(channels, {range.begin, range.begin + period});
    tile.repeat(period, std::min(length, range.end - range.begin));
  }
  for (int64_t start = range.begin; start < range.end; start += length) {
    const Range stretch{start, std::min(range.end, start + length)};
    if (!repeats) tile.spell_out(channels, stretch);
    visit({stretch, tile.scales.data(), tile.zero_points.data(), 1});
  }
}

}  // namespace

void for_each_span(const Channels& channels, Range range, Visit visit) {
  if (channels.run >= kLongSpan) {
    visit_runs(channels, range, visit);
  } else if (channels.run == 1 && channels.count >= kLongSpan) {
    visit_rows(channels, range, visit);
  } else {
    visit_tiles(channels, range, visit);
  }
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

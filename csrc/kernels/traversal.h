// The walk over per-channel data that every quantizer shares.
#pragma once

#include <c10/util/FunctionRef.h>

#include "kernels/channels.h"
#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

// Consecutive elements, with their parameters laid out for vector loads.
struct Span {
  Range range;
  const float* scales;
  const float* zero_points;
  int64_t step;  // 1: a parameter for each element. 0: one block of them serves the whole span.
};

// Covers the range with spans, in order.
void for_each_span(const Channels& channels, Range range,
                   c10::function_ref<void(const Span&)> visit);

// Calls body(block, scales, zero_points) over the range, in order.
template <typename Body>
void for_each_channel_block(const Channels& channels, Range range, Body body) {
  for_each_span(channels, range, [&](const Span& span) {
    for_each_block(span.range, [span, body](Block block) {
      const Block parameters{(block.start - span.range.begin) * span.step, block.size};
      body(block, load(span.scales, parameters), load(span.zero_points, parameters));
    });
  });
}

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

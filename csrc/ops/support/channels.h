// Per-channel parameters: their shape rules, and their form for the kernels.
#pragma once

#include <vector>

#include "kernels/channels.h"
#include "ops/support/checks.h"
#include "ops/support/launch.h"
#include "ops/support/memory.h"
#include "ops/support/transposed.h"

namespace npu_emu {

// The lowest and highest value of int8, uint8, int16 or int32.
std::pair<int64_t, int64_t> code_range(Dtype dtype);

// `x` has rank 1 to 8, and the parameters are 1-D: one value, or one for each index of `axis`.
void check_channels(Call& call, const char* name, const Tensor& x, const Tensor& scales,
                    const OptionalTensor& zero_points, int64_t axis);

// The largest magnitude in each channel, or with no axis in all of `x`: 1-D, in float32.
Tensor channel_peaks(const Tensor& x, std::optional<int64_t> axis);

// The parameters as float32. One scale serves the whole tensor, whatever `axis` is.
struct ChannelParameters {
  // `absent` is the zero point if none is given. Pass -0 to keep the sign of zeros: adding +0 would
  // turn -0 into +0.
  ChannelParameters(const Tensor& scales, const OptionalTensor& zero_points, int64_t axis,
                    float absent = 0);
  ChannelParameters(float scale, float zero_point)
      : scales{scale}, zero_points{zero_point}, axis(0) {}

  ChannelParameters with_reciprocal_scales() const;

  // The kernel subtracts zero points, so offsets, which are added, must be negated. That changes no
  // rounding.
  ChannelParameters with_negated_zero_points() const;

  // For a row-major tensor of this shape that is not empty.
  kernels::Channels over(at::IntArrayRef shape) const;

  // For the elements of a dense tensor, in the order in which they are stored.
  kernels::Channels over_memory_of(const Tensor& dense) const;

  std::vector<float> scales;
  std::vector<float> zero_points;
  int64_t axis;
};

// Runs a job of the form {source, target, channels, options...} from `x` to the contiguous `out`.
template <typename Job, typename... Options>
void launch_over_channels(const Tensor& x, const Tensor& out, const ChannelParameters& parameters,
                          Options... options) {
  // Transposing byte codes afterwards moves less memory than transposing x first.
  if (const auto swap = find_swap(x); swap && out.element_size() == 1) {
    const Tensor codes = allocate(x.sym_sizes(), out.scalar_type(), at::kCPU);
    launch(Job{source(x), target(codes), parameters.over_memory_of(x), options...}, x.numel());
    return swap_back(codes, *swap, out);
  }
  const Tensor input = row_major(x);
  launch(Job{source(input), target(out), parameters.over(x.sizes()), options...}, x.numel());
}

}  // namespace npu_emu

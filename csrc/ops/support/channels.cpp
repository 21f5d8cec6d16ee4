#include "ops/support/channels.h"

#include <c10/util/accumulate.h>

#include <numeric>

namespace npu_emu {

std::pair<int64_t, int64_t> code_range(Dtype dtype) {
  if (dtype == at::kChar) return {INT8_MIN, INT8_MAX};
  if (dtype == at::kByte) return {0, UINT8_MAX};
  if (dtype == at::kShort) return {INT16_MIN, INT16_MAX};
  return {INT32_MIN, INT32_MAX};
}

void check_channels(Call& call, const char* name, const Tensor& x, const Tensor& scales,
                    const OptionalTensor& zero_points, int64_t axis) {
  check_rank(call, name, x, 1);
  check_rank(call, "scales", scales, 1, 1);
  if (zero_points) check_shape(call, "zero_points", *zero_points, scales.sym_sizes());

  const c10::SymInt length = scales.sym_size(0);
  if (is_one(length)) return;
  call.require(-x.dim() <= axis && axis < x.dim(), "axis is ", axis, ", expected ", -x.dim(),
               " to ", x.dim() - 1, " for ", name, " of rank ", x.dim());
  call.require(may_equal(length, x.sym_size(axis)), "scales has length ", length,
               ", expected 1 or ", x.sym_size(axis), ", the size of ", name, " on axis ", axis);
}

Tensor channel_peaks(const Tensor& x, std::optional<int64_t> axis) {
  const Unjudged parts;
  const Tensor magnitudes = x.detach().abs();
  const Tensor rows = axis ? magnitudes.movedim(*axis, 0) : magnitudes.unsqueeze(0);
  if (TORCH_GUARD_OR_FALSE(x.sym_numel().sym_eq(0))) {
    return rows.new_zeros_symint({rows.sym_size(0)}, at::kFloat);
  }
  // The extra dimension leaves something to reduce when x is 1-D.
  c10::DimVector others(rows.dim());
  std::iota(others.begin(), others.end(), 1);
  return rows.unsqueeze(-1).amax(others).to(at::kFloat);
}

ChannelParameters::ChannelParameters(const Tensor& scales, const OptionalTensor& zero_points,
                                     int64_t axis, float absent)
    : scales(to_floats(scales)),
      zero_points(zero_points ? to_floats(*zero_points)
                              : std::vector<float>(scales.numel(), absent)),
      axis(axis) {}

ChannelParameters ChannelParameters::with_reciprocal_scales() const {
  ChannelParameters inverted = *this;
  for (float& scale : inverted.scales) scale = 1 / scale;
  return inverted;
}

ChannelParameters ChannelParameters::with_negated_zero_points() const {
  ChannelParameters negated = *this;
  for (float& zero_point : negated.zero_points) zero_point = -zero_point;
  return negated;
}

kernels::Channels ChannelParameters::over(at::IntArrayRef shape) const {
  const auto count = static_cast<int64_t>(scales.size());
  const auto rank = static_cast<int64_t>(shape.size());
  const at::IntArrayRef run = count == 1 ? shape : shape.slice(c10::maybe_wrap_dim(axis, rank) + 1);
  return {scales.data(), zero_points.data(), count, c10::multiply_integers(run)};
}

kernels::Channels ChannelParameters::over_memory_of(const Tensor& dense) const {
  kernels::Channels channels = over(dense.sizes());
  if (channels.count > 1) channels.run = dense.stride(axis);
  return channels;
}

}  // namespace npu_emu

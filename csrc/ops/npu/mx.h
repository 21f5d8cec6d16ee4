// Microscaling (MX): each group of elements along an axis shares a scale, a power of two in e8m0.
// Scales come in pairs, along a last axis of 2.
#pragma once

#include "kernels/mx_quantize.h"
#include "ops/support/codes.h"

namespace npu_emu {

inline constexpr int64_t kMxGroup = 32;

struct MxQuantizer {
  // `values` is the shape of the tensor that is quantized.
  c10::SymDimVector shape_of_scales(c10::SymIntArrayRef values) const;

  // `codes` and `scales` are contiguous tensors of bytes, and the scales hold zeros.
  void operator()(const Tensor& values, const Tensor& codes, const Tensor& scales) const;

  Dtype dtype;
  int64_t axis = -1;
  int64_t group_size = kMxGroup;
  bool clips = true;
  kernels::MxQuantize::Rounding rounding = kernels::MxQuantize::Rounding::kTiesToEven;
};

// The float32 scale of each of `length` elements along the last axis, from [..., pairs, 2].
Tensor mx_scale_of_each(const Tensor& scales, int64_t length);

}  // namespace npu_emu

// The forms of SwiGLU that experts use, on float32 rows.
#pragma once

#include "dispatch/body.h"

namespace npu_emu::moe {

// The defaults give a * sigmoid(a) * b, with a on the left.
struct SwigluForm {
  Tensor operator()(const Tensor& v) const {
    const std::vector<Tensor> halves =
        mode == 1 ? v.unflatten(1, {-1, 2}).unbind(2) : v.tensor_split(2, 1);
    const bool is_swapped = mode != 1 && !activates_left;
    const Tensor& a = halves[is_swapped ? 1 : 0];
    const Tensor& b = halves[is_swapped ? 0 : 1];
    if (mode == 0) return a.mul(a.sigmoid()).mul_(b);
    const Tensor capped = a.clamp_max(limit);
    return capped.mul(alpha).sigmoid_().mul_(capped).mul_(b.clamp(-limit, limit).add_(bias));
  }

  int64_t mode = 0;
  bool activates_left = true;
  double limit = 0;
  double alpha = 0;
  double bias = 0;
};

}  // namespace npu_emu::moe

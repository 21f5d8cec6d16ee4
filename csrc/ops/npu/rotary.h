// What MLA's cache writer takes from the rotary embeddings.
#pragma once

#include "ops/npu/fused.h"

namespace npu_emu {

// Checks cos and sin as npu_interleave_rope does, for an x of rank 4.
void check_interleave_tables(Call& call, const Tensor& x, const Tensor& cos, const Tensor& sin);

// Moves the even elements of each head to its first half, and rotates the halves.
void rotate_interleaved_into(const Tensor& out, const Tensor& x, const Tensor& cos,
                             const Tensor& sin);

}  // namespace npu_emu

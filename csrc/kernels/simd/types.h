#pragma once

#include <ATen/cpu/vec/vec.h>
#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>

#include <cstdint>

#include "kernels/job.h"

// Each build has its own inline namespace, so that the linker never mixes their code.
namespace npu_emu::kernels {
inline namespace CPU_CAPABILITY {

using at::vec::Vectorized;
using c10::BFloat16;
using c10::Half;

inline constexpr Isa kThisIsa = isa_for(C10_STRINGIZE(CPU_CAPABILITY));

// Loops advance by a block: one 32-bit word of a packed mask, and one 32-byte store of codes.
inline constexpr int kBlock = 32;
inline constexpr int kLanes = Vectorized<float>::size();
inline constexpr int kVectors = kBlock / kLanes;
inline constexpr int kRegisters = kLanes == 16 ? 32 : 16;

// A comparison of Floats gives a mask: lanes of all ones or all zeros.
using Floats = at::vec::VectorizedN<float, kVectors>;
using Bytes = Vectorized<uint8_t>;
using Shorts = Vectorized<int16_t>;
using Ints = Vectorized<int32_t>;

// Two four-bit codes in two's complement, the earlier one in the low bits. Blocks of them start
// and end on even elements.
using Int4Pair = c10::quint4x2;

// A fixed-point number has 16 bits of fraction. It is near a whole number if they are below this.
inline constexpr int kNearWhole = 16;

// The piece of a byte matrix that is transposed at once.
inline constexpr int kPatchRows = 32;
inline constexpr int kPatchColumns = 16;

// A 32-bit word in the low half of each lane, so that products fit. High halves may hold anything.
using Words = Vectorized<int64_t>;

}  // namespace CPU_CAPABILITY
}  // namespace npu_emu::kernels

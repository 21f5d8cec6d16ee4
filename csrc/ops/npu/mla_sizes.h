// A head of MLA has a latent part and a rotary part. The cards' kernels fix both sizes.
#pragma once

#include <cstdint>

namespace npu_emu {

inline constexpr int64_t kLatentSize = 512;
inline constexpr int64_t kRopeSize = 64;

}  // namespace npu_emu

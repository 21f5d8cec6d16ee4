// The int64 form of a matmul's scale and offset.
//
//   bits 13-31  the top 19 bits of the float32 scale
//   bits 37-45  the offset, in two's complement
//   bit 46      always set here, but not in checkpoints
#pragma once

#include <c10/util/bit_cast.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace npu_emu {

class PackedScale {
 public:
  explicit PackedScale(int64_t bits) : bits_(bits) {}

  PackedScale(float scale, float offset, bool round_to_nearest) {
    auto scale_bits = c10::bit_cast<uint32_t>(scale);
    if (round_to_nearest && std::fpclassify(scale) == FP_SUBNORMAL) scale_bits &= kSignBit;
    if (round_to_nearest && !std::isnan(scale)) scale_bits += 0xFFF + (scale_bits >> 13 & 1);
    const float whole = std::isnan(offset) ? 0 : std::rint(std::clamp(offset, -256.0F, 255.0F));
    bits_ = (scale_bits & kScaleBits) | (static_cast<int64_t>(whole) & kNineBits) << kOffsetShift |
            kMarker;
  }

  int64_t bits() const { return bits_; }
  float scale() const { return c10::bit_cast<float>(static_cast<uint32_t>(bits_ & kScaleBits)); }
  float offset() const {
    return static_cast<float>(((bits_ >> kOffsetShift & kNineBits) ^ 256) - 256);
  }

 private:
  static constexpr uint32_t kSignBit = 0x80000000;
  static constexpr int64_t kScaleBits = 0xFFFFE000;
  static constexpr int64_t kNineBits = 0x1FF;
  static constexpr int kOffsetShift = 37;
  static constexpr int64_t kMarker = int64_t{1} << 46;

  int64_t bits_;
};

}  // namespace npu_emu

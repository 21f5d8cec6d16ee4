// The figures of each type that a dynamic quantizer gives. Any other type counts as int8.
#pragma once

#include <c10/core/ScalarType.h>

namespace npu_emu::kernels {

struct CodeFormat {
  float largest;
  int mantissa_bits = 0;   // of a float whose normal values all have as many
  int least_exponent = 0;  // of its normal values
};

constexpr CodeFormat format_of(c10::ScalarType type) {
  using enum c10::ScalarType;
  switch (type) {
      // clang-format off
    case Float8_e4m3fn:    return {448, 3, -6};
    case Float8_e5m2:      return {57344, 2, -14};
    case Float4_e2m1fn_x2: return {6, 1, 0};
    case Bits4x2:          return {1.75, 2, 0};  // e1m2
    case Bits8:            return {32768};       // hifloat8
    case QUInt4x2:         return {7};           // int4
    default:               return {127};         // int8
      // clang-format on
  }
}

}  // namespace npu_emu::kernels

// Dtypes as rules hold them and as messages spell them.
#pragma once

#include <c10/core/ScalarType.h>
#include <c10/util/ArrayRef.h>

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "rules/enum_set.h"

namespace npu_emu {

using Dtype = c10::ScalarType;
using Dtypes = EnumSet<Dtype>;

// The dtype of an optional argument that was left out.
inline constexpr Dtype kOmitted = Dtype::Undefined;

// torch has no dtype for these three, so dtypes that it hardly uses stand for them.
inline constexpr Dtype kInt4 = Dtype::QUInt4x2;
inline constexpr Dtype kHiFloat8 = Dtype::Bits8;
inline constexpr Dtype kFloat4E1M2 = Dtype::Bits4x2;

// The sets of dtypes that rules are written with.
inline constexpr Dtypes kNone{kOmitted};
inline constexpr Dtypes kF32{Dtype::Float};
inline constexpr Dtypes kF16{Dtype::Half};
inline constexpr Dtypes kBF16{Dtype::BFloat16};
inline constexpr Dtypes kI4{kInt4};
inline constexpr Dtypes kI8{Dtype::Char};
inline constexpr Dtypes kU8{Dtype::Byte};
inline constexpr Dtypes kI32{Dtype::Int};
inline constexpr Dtypes kI64{Dtype::Long};
inline constexpr Dtypes kBool{Dtype::Bool};
inline constexpr Dtypes kFloats = kF32 | kF16 | kBF16;
inline constexpr Dtypes kWideUnsigned{Dtype::UInt16, Dtype::UInt32, Dtype::UInt64};
inline constexpr Dtypes kFloat8{Dtype::Float8_e4m3fn, Dtype::Float8_e5m2};
inline constexpr Dtypes kHif8{kHiFloat8};
inline constexpr Dtypes kE8M0{Dtype::Float8_e8m0fnu};
inline constexpr Dtypes kE2M1{Dtype::Float4_e2m1fn_x2};
inline constexpr Dtypes kE1M2{kFloat4E1M2};
inline constexpr Dtypes kFloat4 = kE2M1 | kE1M2;
inline constexpr Dtypes kNarrowFloats = kFloat8 | kHif8 | kE8M0 | kFloat4;
inline constexpr Dtypes kGiven = Dtypes::all() - kNone;

// One dtype that is taken for another.
struct Alias {
  Dtype given;
  Dtype meant;
};

inline constexpr Alias kQInt8{Dtype::QInt8, Dtype::Char};
inline constexpr std::array kQuantizedNames{kQInt8, Alias{Dtype::QUInt8, Dtype::Byte},
                                            Alias{Dtype::QInt32, Dtype::Int}};

inline Dtype meaning_of(Dtype given, c10::ArrayRef<Alias> aliases) {
  for (const Alias alias : aliases) {
    if (alias.given == given) return alias.meant;
  }
  return given;
}

// A float of 8 or 4 bits, even one that no card has.
inline bool is_narrow_float(Dtype dtype) {
  return kNarrowFloats.contains(dtype) || c10::isFloat8Type(dtype);
}

// A uint8 tensor may carry a narrow float. Another argument of the call then tells which one.
inline Dtype carried_dtype(Dtype of_tensor, std::optional<Dtype> told) {
  return of_tensor == Dtype::Byte && told && is_narrow_float(*told) ? *told : of_tensor;
}

// Every spelling of one dtype.
struct DtypeNames {
  std::string_view name;          // in torch_npu, which also has a constant of this name
  std::string_view abbreviation;  // in aten_table.inc
  std::string_view device_name;   // in the device's logs
  int64_t number;                 // torch_npu's: 256 plus the aclDataType
  Dtype dtype;
};

// In the order of the device's support lists.
C10_EXPORT c10::ArrayRef<DtypeNames> dtype_table();

// Reads torch's number for a dtype, or torch_npu's. Throws for a number that is neither.
Dtype dtype_numbered(int64_t number);

// A number that dtype_numbered reads back, for a call of another operator.
std::optional<int64_t> number_of(std::optional<Dtype> dtype);

// As torch spells it, or else torch_npu: "bfloat16".
C10_EXPORT std::string torch_name(Dtype dtype);

// As the device's logs spell it: "DT_BFLOAT16".
std::string device_name(Dtype dtype);

// The real dtypes of a set, in the order of the device's support lists.
C10_EXPORT std::vector<Dtype> listed(Dtypes dtypes);

}  // namespace npu_emu

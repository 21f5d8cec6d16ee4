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
inline constexpr Dtype kInt4 = Dtype::QUInt4x2;

// What rules are written in.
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

// float8 and float4.
inline bool is_narrow_float(Dtype dtype) {
  return c10::isFloat8Type(dtype) || dtype == Dtype::Float4_e2m1fn_x2;
}

// Every spelling of one dtype.
struct DtypeNames {
  std::string_view name;          // in torch_npu, which also has a constant of this name
  std::string_view abbreviation;  // in aten_table.inc. Support lists leave out a dtype without one
  std::string_view device_name;   // in the device's logs
  int64_t number;                 // torch_npu's: 256 plus the aclDataType
  std::optional<Dtype> dtype;     // nothing, if torch lacks it
};

// In the order of the device's support lists.
C10_EXPORT c10::ArrayRef<DtypeNames> dtype_table();

// Reads torch's number for a dtype, or torch_npu's. Nothing, for a dtype that torch lacks. Throws
// for a number that is neither.
std::optional<Dtype> dtype_numbered(int64_t number);

// As torch spells it: "bfloat16".
C10_EXPORT std::string torch_name(Dtype dtype);

// As the device's logs spell it: "DT_BFLOAT16".
std::string device_name(Dtype dtype);

// The real dtypes of a set, in the order of the device's support lists.
C10_EXPORT std::vector<Dtype> listed(Dtypes dtypes);

}  // namespace npu_emu

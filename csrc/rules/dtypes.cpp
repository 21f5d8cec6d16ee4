#include "rules/dtypes.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace npu_emu {
namespace {

constexpr std::array kListOrder{
    Dtype::Float,    Dtype::Half,   Dtype::BFloat16,     Dtype::Double,
    Dtype::Char,     Dtype::Byte,   Dtype::Short,        Dtype::Int,
    Dtype::Long,     Dtype::Bool,   Dtype::ComplexFloat, Dtype::ComplexDouble,
    Dtype::QUInt4x2, Dtype::UInt16, Dtype::UInt32,       Dtype::UInt64,
};

// 256 plus the aclDataType.
constexpr std::array<DtypeNumber, 22> kNumbers{{
    {"float32", 256, Dtype::Float},
    {"float16", 257, Dtype::Half},
    {"int8", 258, Dtype::Char},
    {"int32", 259, Dtype::Int},
    {"uint8", 260, Dtype::Byte},
    {"int16", 262, Dtype::Short},
    {"uint16", 263, Dtype::UInt16},
    {"uint32", 264, Dtype::UInt32},
    {"int64", 265, Dtype::Long},
    {"uint64", 266, Dtype::UInt64},
    {"float64", 267, Dtype::Double},
    {"bool", 268, Dtype::Bool},
    {"complex64", 272, Dtype::ComplexFloat},
    {"complex128", 273, Dtype::ComplexDouble},
    {"bfloat16", 283, Dtype::BFloat16},
    {"int4", 285, kInt4},
    {"hifloat8", 290, std::nullopt},
    {"float8_e5m2", 291, Dtype::Float8_e5m2},
    {"float8_e4m3fn", 292, Dtype::Float8_e4m3fn},
    {"float8_e8m0fnu", 293, Dtype::Float8_e8m0fnu},
    {"float4_e2m1fn_x2", 296, Dtype::Float4_e2m1fn_x2},
    {"float4_e1m2fn_x2", 297, std::nullopt},
}};

}  // namespace

c10::ArrayRef<DtypeNumber> dtype_numbers() {
  return kNumbers;
}

std::optional<Dtype> dtype_numbered(int64_t number) {
  if (0 <= number && number < static_cast<int64_t>(kOmitted)) return static_cast<Dtype>(number);
  for (const DtypeNumber& known : kNumbers) {
    if (known.number == number) return known.dtype;
  }
  TORCH_CHECK(false, "npu_emu: ", number, " is not the number of a dtype");
}

std::string torch_name(Dtype dtype) {
  if (dtype == kOmitted) return "None";
  if (static_cast<uint8_t>(dtype) > static_cast<uint8_t>(kOmitted)) return "an unknown dtype";
  return std::string(c10::getDtypeNames(dtype).first);
}

std::string device_name(Dtype dtype) {
  if (dtype == Dtype::Float) return "DT_FLOAT";
  if (dtype == Dtype::Double) return "DT_DOUBLE";
  if (dtype == Dtype::QUInt4x2) return "DT_INT4";
  std::string name = "DT_" + torch_name(dtype);
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

std::vector<Dtype> listed(Dtypes dtypes) {
  std::vector<Dtype> found;
  std::copy_if(kListOrder.begin(), kListOrder.end(), std::back_inserter(found),
               [&](Dtype dtype) { return dtypes.contains(dtype); });
  return found;
}

}  // namespace npu_emu

#include "rules/dtypes.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace npu_emu {
namespace {

constexpr std::array kDtypeTable{
    DtypeNames{"float32", "f32", "DT_FLOAT", 256, Dtype::Float},
    DtypeNames{"float16", "f16", "DT_FLOAT16", 257, Dtype::Half},
    DtypeNames{"bfloat16", "bf16", "DT_BFLOAT16", 283, Dtype::BFloat16},
    DtypeNames{"float64", "f64", "DT_DOUBLE", 267, Dtype::Double},
    DtypeNames{"int8", "i8", "DT_INT8", 258, Dtype::Char},
    DtypeNames{"uint8", "u8", "DT_UINT8", 260, Dtype::Byte},
    DtypeNames{"int16", "i16", "DT_INT16", 262, Dtype::Short},
    DtypeNames{"int32", "i32", "DT_INT32", 259, Dtype::Int},
    DtypeNames{"int64", "i64", "DT_INT64", 265, Dtype::Long},
    DtypeNames{"bool", "bool", "DT_BOOL", 268, Dtype::Bool},
    DtypeNames{"complex64", "c64", "DT_COMPLEX64", 272, Dtype::ComplexFloat},
    DtypeNames{"complex128", "c128", "DT_COMPLEX128", 273, Dtype::ComplexDouble},
    DtypeNames{"int4", "i4", "DT_INT4", 285, Dtype::QUInt4x2},
    DtypeNames{"uint16", "u16", "DT_UINT16", 263, Dtype::UInt16},
    DtypeNames{"uint32", "u32", "DT_UINT32", 264, Dtype::UInt32},
    DtypeNames{"uint64", "u64", "DT_UINT64", 266, Dtype::UInt64},
    DtypeNames{"hifloat8", "hif8", "DT_HIFLOAT8", 290, kHiFloat8},
    DtypeNames{"float8_e5m2", "e5m2", "DT_FLOAT8_E5M2", 291, Dtype::Float8_e5m2},
    DtypeNames{"float8_e4m3fn", "e4m3", "DT_FLOAT8_E4M3FN", 292, Dtype::Float8_e4m3fn},
    DtypeNames{"float8_e8m0fnu", "e8m0", "DT_FLOAT8_E8M0", 293, Dtype::Float8_e8m0fnu},
    DtypeNames{"float4_e2m1fn_x2", "e2m1", "DT_FLOAT4_E2M1", 296, Dtype::Float4_e2m1fn_x2},
    DtypeNames{"float4_e1m2fn_x2", "e1m2", "DT_FLOAT4_E1M2", 297, kFloat4E1M2},
};

// Null for a dtype that the device lacks.
const DtypeNames* names_of(Dtype dtype) {
  const auto* found = std::ranges::find(kDtypeTable, dtype, &DtypeNames::dtype);
  return found == kDtypeTable.end() ? nullptr : found;
}

}  // namespace

c10::ArrayRef<DtypeNames> dtype_table() {
  return kDtypeTable;
}

Dtype dtype_numbered(int64_t number) {
  const auto of_torch = static_cast<Dtype>(number);
  if (0 <= number && number < static_cast<int64_t>(kOmitted) && !(kHif8 | kE1M2).contains(of_torch))
    return of_torch;
  for (const DtypeNames& known : kDtypeTable) {
    if (known.number == number) return known.dtype;
  }
  TORCH_CHECK(false, "npu_emu: ", number, " is not the number of a dtype");
}

std::optional<int64_t> number_of(std::optional<Dtype> dtype) {
  if (!dtype) return std::nullopt;
  return kNarrowFloats.contains(*dtype) ? names_of(*dtype)->number : static_cast<int64_t>(*dtype);
}

std::string torch_name(Dtype dtype) {
  if (dtype == kOmitted) return "None";
  if (static_cast<uint8_t>(dtype) > static_cast<uint8_t>(kOmitted)) return "an unknown dtype";
  if (kNarrowFloats.contains(dtype)) return std::string(names_of(dtype)->name);
  return std::string(c10::getDtypeNames(dtype).first);
}

std::string device_name(Dtype dtype) {
  if (const DtypeNames* names = names_of(dtype)) return std::string(names->device_name);
  // The device has no name for this dtype, so the message spells torch's name in its style.
  std::string name = "DT_" + torch_name(dtype);
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

std::vector<Dtype> listed(Dtypes dtypes) {
  std::vector<Dtype> found;
  for (const DtypeNames& known : kDtypeTable) {
    if (dtypes.contains(known.dtype)) found.push_back(known.dtype);
  }
  return found;
}

}  // namespace npu_emu

#include "rules/dtypes.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace npu_emu {
namespace {

constexpr std::array kListOrder{
    Dtype::Float,        Dtype::Half,          Dtype::BFloat16, Dtype::Double, Dtype::Char,
    Dtype::Byte,         Dtype::Short,         Dtype::Int,      Dtype::Long,   Dtype::Bool,
    Dtype::ComplexFloat, Dtype::ComplexDouble, Dtype::QUInt4x2,
};

}  // namespace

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

// Dtypes as the product table holds them and as messages spell them.
#pragma once

#include <c10/core/ScalarType.h>

#include <string>
#include <vector>

#include "products/enum_set.h"

namespace npu_emu {

using Dtype = c10::ScalarType;
using Dtypes = EnumSet<Dtype>;

// The dtype of an optional argument that was left out.
inline constexpr Dtype kOmitted = Dtype::Undefined;

// As torch spells it: "bfloat16".
C10_EXPORT std::string torch_name(Dtype dtype);

// As the device's logs spell it: "DT_BFLOAT16".
std::string device_name(Dtype dtype);

// The real dtypes of a set, in the order of the device's support lists.
C10_EXPORT std::vector<Dtype> listed(Dtypes dtypes);

}  // namespace npu_emu

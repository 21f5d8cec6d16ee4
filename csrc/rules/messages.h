// The wording of refusals: first what a card logs, and then what we add, such as advice.
#pragma once

#include <string>
#include <string_view>

#include "rules/reason.h"
#include "rules/rules.h"

namespace npu_emu {

// For printf: the call, the code and the reason.
inline constexpr const char* kDeviceError = "call %s failed, error code is %d (EZ1001): %s.";

// The message for a limit of npu_emu or of torch. It has no error code.
std::string own_limit(const Rules& rules, const std::string& reason);

// The message as a card words it. If the operator has no device call, this is `own_limit`.
std::string invalid_parameter(const Rules& rules, const std::string& reason,
                              int code = kInvalidParameter);

Reason lacks_operator(const Rules& rules, Product product);

// For dtypes that none of the product's rows holds.
Reason wrong_dtypes(const Rules& rules, Product product, c10::ArrayRef<Dtype> given);

// Such as " Emulating atlas_inference; atlas_a2 and atlas_a3 accept it."
std::string accepted_elsewhere(Product product, Products others, std::string_view what = "it");

}  // namespace npu_emu

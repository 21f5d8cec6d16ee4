// The switches of torch.npu that change a verdict or a result. They belong to the process.
#pragma once

#include "rules/product.h"

namespace npu_emu {

enum class Option : uint8_t { kJitCompile, kAllowInternalFormat, kCompatibleImpl };

// Takes torch.npu's name. Throws std::invalid_argument for an unknown one.
C10_EXPORT Option parse_option(std::string_view name);

// The products that have the option on. Until a program sets it, each product has its own default.
C10_EXPORT Products products_with(Option option);

// The option stays off on the products that cannot have it.
C10_EXPORT void set_option(Option option, bool enabled);

}  // namespace npu_emu

#include "rules/options.h"

#include <c10/util/env.h>

#include <atomic>
#include <stdexcept>

#include "rules/prose.h"

namespace npu_emu {
namespace {

struct Setting {
  std::string_view name;
  std::atomic<Products> enabled;
  Products able = kEveryProduct;  // the products on which it can be turned on
};

// In the order of Option.
std::array<Setting, 3>& settings() {
  constexpr Products kFree = products_without(Capability::kFixedOptions);
  static std::array<Setting, 3> all{{
      {"jit_compile", products_with(Capability::kJitRoute), kFree},
      {"allow_internal_format", products_with(Capability::kInternalFormatsByDefault), kFree},
      {"compatible_impl",
       c10::utils::get_env("TORCH_NPU_USE_COMPATIBLE_IMPL") == "1" ? kEveryProduct : Products{}},
  }};
  return all;
}

}  // namespace

Option parse_option(std::string_view name) {
  for (size_t i = 0; i < settings().size(); ++i) {
    if (settings().at(i).name == name) return static_cast<Option>(i);
  }
  throw std::invalid_argument(joined("unknown option '", name, "'"));
}

Products products_with(Option option) {
  return settings().at(static_cast<size_t>(option)).enabled;
}

void set_option(Option option, bool enabled) {
  Setting& setting = settings().at(static_cast<size_t>(option));
  setting.enabled = enabled ? setting.able : Products{};
}

}  // namespace npu_emu

#include "ops/support/fractal_nz.h"

#include "judge/warnings.h"
#include "rules/options.h"
#include "rules/prose.h"

namespace npu_emu {

Products refusing_fractal_nz(Products products, std::string_view reason) {
  const Products refusing = products & products_with(Option::kAllowInternalFormat);
  constexpr Products kOnlyOnRequest = products_without(Capability::kInternalFormatsByDefault) -
                                      products_with(Capability::kFixedOptions);
  if (((products - refusing) & kOnlyOnRequest).contains(current_scope().running())) {
    warn_once(joined(
        "With torch.npu.config.allow_internal_format = True, this call would be refused: ", reason,
        "."));
  }
  return refusing;
}

}  // namespace npu_emu

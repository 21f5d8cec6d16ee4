#include "rules/product.h"

#include <regex>
#include <stdexcept>
#include <string>

#include "rules/prose.h"

namespace npu_emu {

Product parse_product(std::string_view spelling) {
  static const std::regex separator("[ -]");
  static const auto patterns = [] {
    std::array<std::regex, kProducts.size()> compiled;
    for (size_t i = 0; i < compiled.size(); ++i)
      compiled[i].assign(joined("(ascend_?)?(", kProducts[i].spellings, ")"), std::regex::icase);
    return compiled;
  }();

  if (spelling == "Ascend910B") {
    throw std::invalid_argument(
        "'Ascend910B' is ambiguous. A card that reports exactly this name is an atlas_training "
        "(910), but the card that people call 910B is atlas_a2. Name one of those two");
  }
  const std::string name = std::regex_replace(std::string(spelling), separator, "_");
  std::string valid;
  for (const Product product : kEveryProduct.members()) {
    if (std::regex_match(name, patterns.at(static_cast<size_t>(product)))) return product;
    valid +=
        joined(valid.empty() ? "" : ", ", name_of(product), " (", record_of(product).chip, ")");
  }
  throw std::invalid_argument(joined("unknown product '", spelling.substr(0, spelling.find('\0')),
                                     "'; the valid ones are ", valid));
}

}  // namespace npu_emu

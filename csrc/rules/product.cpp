#include "rules/product.h"

#include <regex>
#include <stdexcept>
#include <string>

namespace npu_emu {
namespace {

struct Names {
  const char* canonical;
  const char* chip;
  const char* spellings;  // a regular expression
  Card card;
};

// In the order of Product.
constexpr std::array<Names, kProducts.size()> kNames{{
    {"atlas_a2", "910b", "(atlas_)?a2|910b([1-4]|2c|4_1)?", {"Ascend910B3", 223, 62432}},
    {"atlas_a3", "910c", "(atlas_)?a3|910c|910_93([0-9]{2})?", {"Ascend910_9382", 253, 62740}},
    {"atlas_inference", "310p", "(atlas_)?inference|310p[1-7]?", {"Ascend310P3", 202, 44280}},
    {"atlas_training",
     "910",
     "(atlas_)?training|910(a|proa|prob|premiuma)?",
     {"Ascend910A", 102, 32768}},
}};

const Names& names_of(Product product) {
  return kNames.at(static_cast<size_t>(product));
}

}  // namespace

std::string_view name_of(Product product) {
  return names_of(product).canonical;
}

const Card& card_of(Product product) {
  return names_of(product).card;
}

Product parse_product(std::string_view spelling) {
  static const std::regex separator("[ -]");
  static const auto patterns = [] {
    std::array<std::regex, kProducts.size()> compiled;
    for (size_t i = 0; i < compiled.size(); ++i) {
      compiled[i].assign(std::string("(ascend_?)?(") + kNames[i].spellings + ")",
                         std::regex::icase);
    }
    return compiled;
  }();

  const std::string name = std::regex_replace(std::string(spelling), separator, "_");
  std::string valid;
  for (const Product product : kProducts) {
    if (std::regex_match(name, patterns.at(static_cast<size_t>(product)))) return product;
    const Names& names = names_of(product);
    valid += std::string(valid.empty() ? "" : ", ") + names.canonical + " (" + names.chip + ")";
  }
  throw std::invalid_argument("unknown product '" +
                              std::string(spelling.substr(0, spelling.find('\0'))) +
                              "'; the valid ones are " + valid);
}

}  // namespace npu_emu

// The Atlas products and their names.
#pragma once

#include <c10/macros/Export.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "rules/enum_set.h"

namespace npu_emu {

enum class Product : uint8_t { kA2, kA3, kInference, kTraining };
using Products = EnumSet<Product>;

inline constexpr std::array kProducts{Product::kA2, Product::kA3, Product::kInference,
                                      Product::kTraining};

// What rules are written in. atlas_a2 and atlas_a3 share every one.
inline constexpr Products kA2{Product::kA2, Product::kA3};
inline constexpr Products k310P{Product::kInference};
inline constexpr Products k910{Product::kTraining};
inline constexpr Products kEveryProduct = kA2 | k310P | k910;
inline constexpr Products kWithoutBFloat16 = k310P | k910;

C10_EXPORT std::string_view name_of(Product product);

// What a program learns if it asks. The memory is from users' posts, and for atlas_training
// nominal.
struct Card {
  std::string_view name;
  int soc_version;
  int64_t mebibytes;
};

C10_EXPORT const Card& card_of(Product product);

// Takes any spelling of a product or its chip. Throws std::invalid_argument for an unknown one.
C10_EXPORT Product parse_product(std::string_view spelling);

}  // namespace npu_emu

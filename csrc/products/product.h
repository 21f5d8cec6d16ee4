// The Atlas products, their names, and which one is being emulated.
#pragma once

#include <c10/macros/Export.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace npu_emu {

enum class Product : uint8_t { kA2, kA3, kInference, kTraining };

inline constexpr std::array kProducts{Product::kA2, Product::kA3, Product::kInference,
                                      Product::kTraining};

C10_EXPORT std::string_view name_of(Product product);

// Takes any spelling of a product or its chip. Throws std::invalid_argument for an unknown one.
C10_EXPORT Product parse_product(std::string_view spelling);

// This thread's override, or else the process default, which starts as NPU_EMU_PRODUCT.
C10_EXPORT Product current_product();

C10_EXPORT void set_default_product(Product product);

// Sets or clears this thread's override, and returns the one that it replaces.
C10_EXPORT std::optional<Product> exchange_thread_product(std::optional<Product> product);

}  // namespace npu_emu

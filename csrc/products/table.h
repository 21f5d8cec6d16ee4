// What each product accepts. table.cpp is the only file that tells the products apart.
#pragma once

#include <string_view>
#include <vector>

#include "products/dtypes.h"
#include "products/enum_set.h"
#include "products/product.h"

namespace npu_emu {

using Products = EnumSet<Product>;

// Combinations that work: on these products, any choice of one dtype from each argument's set.
struct Row {
  Products products;
  std::vector<Dtypes> dtypes;
};

// A sentence that these products' refusals of this argument end with.
struct Advice {
  std::string_view argument;
  Products products;
  std::string_view text;
};

// A call is legal if one row holds all of its dtypes. A product in no row lacks the operator.
struct Rules {
  std::string_view op;
  std::string_view device_op;
  std::vector<std::string_view> arguments;
  std::vector<Row> rows;
  std::vector<Advice> advice = {};
};

C10_EXPORT const std::vector<Rules>& product_table();

// The differences between products that are not about dtypes.
enum class Trait : uint8_t {
  kQuantizesSecondLastAxis,
  kDynamicQuantOfAnyLength,
  kDynamicQuantInFloat16
};

Products products_with(Trait trait);

// These throw std::invalid_argument, with the valid names, for an unknown operator or argument.
const Rules& rules_of(std::string_view op);
C10_EXPORT Dtypes supported_dtypes(std::string_view op, std::string_view argument, Product product);

}  // namespace npu_emu

// The dtypes that each product accepts for one operator.
#pragma once

#include <c10/util/ArrayRef.h>

#include <string>
#include <string_view>
#include <vector>

#include "rules/dtypes.h"
#include "rules/product.h"

namespace npu_emu {

inline constexpr int kInvalidParameter = 161002;
inline constexpr int kTilingError = 561002;  // what some operators give for a wrong shape

// The dtypes that a row accepts for an argument: `dtypes`, and also the dtype of the earlier
// argument `twin`, if one is named.
struct Takes {
  Takes(Dtypes dtypes, std::string_view twin = {}) : dtypes(dtypes), twin(twin) {}
  Takes operator|(Dtypes more) const { return {dtypes | more, twin}; }

  Dtypes dtypes;
  std::string_view twin;
};

inline Takes same_as(std::string_view argument) {
  return {{}, argument};
}

struct ArgumentRule {
  std::string_view argument;
  Takes takes;
};

// Combinations that work: on these products, any choice of one dtype from each argument's set.
struct Row {
  // The number of arguments that the row does not hold as given.
  size_t mismatches(c10::ArrayRef<Dtype> given) const;

  Products products;
  std::vector<Dtypes> dtypes;
};

// A sentence that these products' refusals of this argument end with.
struct Advice {
  std::string_view argument;
  Products products;
  std::string_view text;
  Dtypes given = Dtypes::all();  // the refused dtypes that the advice is for
  Dtypes offered = {};           // it applies only where the product takes these
};

inline Advice use_float16(std::string_view argument) {
  return {argument, products_without(Capability::kBFloat16),
          "This card has no bfloat16: use float16. To train, keep float32 weights, and use "
          "autocast(dtype=torch.float16) with a GradScaler",
          kBF16, kF16};
}

// A call is legal if one row holds all of its dtypes. A product in no row lacks the operator.
// `given` is always one dtype for each of `arguments`.
struct C10_EXPORT Rules {
  // Adds a row. In this row, an argument that only other rows name must be left out.
  void accept(Products products, c10::ArrayRef<ArgumentRule> by_name);

  // These products no longer take these dtypes, for any argument.
  void withdraw(Dtypes dtypes, Products products);

  // These products lack the operator, for this reason.
  void retire(Products products, std::string_view reason);

  Products accepting(c10::ArrayRef<Dtype> given) const;
  Dtypes supported(size_t argument, Product product) const {
    return supported(argument, Products{product});
  }
  Dtypes supported(size_t argument, Products by_any_of) const;

  // Throws std::invalid_argument, with the valid names, for an unknown one.
  size_t index_of(std::string_view argument) const;

  std::string name;         // in reports and on the coverage page
  std::string device_call;  // in refusals; empty if the device has no such call
  int code_of_shape_errors = kInvalidParameter;
  Products owners;  // the products that have the operator
  std::vector<std::string_view> arguments;
  std::vector<Row> rows;
  std::vector<Advice> advice;
  std::string_view if_lacking;  // a way out, for the products that lack the operator
  std::pair<Products, std::string_view> retired;
};

}  // namespace npu_emu

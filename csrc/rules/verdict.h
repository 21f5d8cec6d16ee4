// What each product says to one call.
#pragma once

#include <c10/util/FunctionRef.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "rules/reason.h"
#include "rules/rules.h"

namespace npu_emu {

// What a refusal is thrown as. Python sees a RuntimeError.
struct C10_EXPORT RefusalError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Why a product does not accept a call, or why that is in doubt.
struct Objection {
  // Throws a RefusalError, or for kNotEmulated a c10::NotImplementedError.
  [[noreturn]] void raise() const;

  Product product;
  Kind kind;
  Reason reason;
};

// Starts with all the judged products accepting, and each check narrows them. A product's first
// objection is its only one. Products that are not judged are unchecked, and cost no message.
class Verdict {
 public:
  explicit Verdict(Products judged) : accepting_(judged) {}

  // `reason_for` is called only for the products that still accepted the call.
  void object(Products products, Kind kind, c10::function_ref<Reason(Product)> reason_for);

  void check_presence(const Rules& rules);
  void check_dtypes(const Rules& rules, c10::ArrayRef<Dtype> given, Products products);

  Products accepting() const { return accepting_; }
  const std::vector<Objection>& objections() const { return objections_; }
  const Objection* objection_of(Product product) const;

 private:
  Products accepting_;
  std::vector<Objection> objections_;
};

}  // namespace npu_emu

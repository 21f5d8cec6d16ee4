#include "rules/verdict.h"

#include <c10/util/Exception.h>

#include "rules/messages.h"

namespace npu_emu {

void Objection::raise() const {
  TORCH_CHECK_NOT_IMPLEMENTED(outcome != Outcome::kNotEmulated, message);
  throw Refusal(message);
}

void Verdict::object(Products products, Outcome outcome,
                     c10::function_ref<std::string(Product)> message, const std::string& cause) {
  for (const Product product : kProducts) {
    if (!(products & accepting_).contains(product)) continue;
    const std::string text = message(product);
    objections_.push_back({product, outcome, text, cause.empty() ? text : cause});
  }
  accepting_ = accepting_ - products;
}

void Verdict::check_presence(const Rules& rules) {
  object(kEveryProduct - rules.owners, Outcome::kRefused,
         [&](Product product) { return lacks_operator(rules, product); });
}

void Verdict::check_dtypes(const Rules& rules, c10::ArrayRef<Dtype> given, Products products) {
  if ((products & accepting_).empty()) return;
  object(products - rules.accepting(given), Outcome::kRefused,
         [&](Product product) { return wrong_dtypes(rules, product, given); });
}

const Objection* Verdict::objection_of(Product product) const {
  for (const Objection& objection : objections_) {
    if (objection.product == product) return &objection;
  }
  return nullptr;
}

}  // namespace npu_emu

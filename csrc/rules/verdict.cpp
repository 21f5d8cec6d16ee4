#include "rules/verdict.h"

#include <c10/util/Exception.h>

#include "rules/messages.h"

namespace npu_emu {

void Objection::raise() const {
  TORCH_CHECK_NOT_IMPLEMENTED(kind != Kind::kNotEmulated, reason.message);
  throw RefusalError(reason.message);
}

void Verdict::object(Products products, Kind kind, c10::function_ref<Reason(Product)> reason_for) {
  if ((products & accepting_).empty()) return;
  for (const Product product : (products & accepting_).members())
    objections_.push_back({product, kind, reason_for(product)});
  accepting_ = accepting_ - products;
}

void Verdict::check_presence(const Rules& rules) {
  object(kEveryProduct - rules.owners, Kind::kRefused,
         [&](Product product) { return lacks_operator(rules, product); });
}

void Verdict::check_dtypes(const Rules& rules, c10::ArrayRef<Dtype> given, Products products) {
  if ((products & accepting_).empty()) return;
  object(products - rules.accepting(given), Kind::kRefused,
         [&](Product product) { return wrong_dtypes(rules, product, given); });
}

const Objection* Verdict::objection_of(Product product) const {
  for (const Objection& objection : objections_) {
    if (objection.product == product) return &objection;
  }
  return nullptr;
}

}  // namespace npu_emu

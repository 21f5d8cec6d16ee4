#include "judge/call.h"

#include "judge/capturing.h"
#include "rules/messages.h"

namespace npu_emu {

DtypeList dtypes_of(c10::ArrayRef<c10::IValue> values) {
  DtypeList dtypes;
  for (const c10::IValue& value : values) {
    const c10::IValue& first =
        value.isTensorList() && !value.toListRef().empty() ? value.toListRef()[0] : value;
    if (!first.isTensor() || !first.toTensor().defined() ||
        first.unsafeToTensorImpl()->is_wrapped_number())
      continue;
    dtypes.push_back(first.toTensor().scalar_type());
  }
  return dtypes;
}

Call::Call(const Rules& rules, bool only_forwards)
    : rules_(rules),
      recorders_(Unjudged::is_active() ? ActiveRecorders::none() : ActiveRecorders()),
      running_(recorders_.scope().running()),
      verdict_(recorders_.judged_products()),
      doubts_(recorders_.empty() ? Products{} : verdict_.accepting()),
      needs_rule_(!only_forwards),
      checked_(rules.rows.empty() ? Products{} : kEveryProduct) {
  if (checked_.empty()) return;
  verdict_.check_presence(rules_);
  conclude_if_lost();
}

void Call::describe(c10::ArrayRef<c10::IValue> arguments) {
  if (!recorders_.empty()) dtypes_ = dtypes_of(arguments);
}

void Call::check_dtypes(const Rules& rules, c10::ArrayRef<Dtype> given, Products products) {
  verdict_.check_dtypes(rules, given, products);
  conclude_if_lost();
}

bool Call::computes(const at::Tensor& result) {
  conclude();
  return !result.is_meta() && result.numel() > 0;
}

void Call::conclude() {
  if (std::exchange(concluded_, true)) return;
  for (const Objection& objection : verdict_.objections()) checked_ |= {objection.product};
  if (checked_.empty() && !needs_rule_) return;

  const Objection* objection = verdict_.objection_of(running_);
  const bool can_run = can_run_anyway_ || !verdict_.accepting().empty();
  const bool raises = objection != nullptr && !(can_run && recorders_.keeps_going());
  const Raised raised = !raises   ? Raised::kNo
                        : can_run ? Raised::kUnlessKeepGoing
                                  : Raised::kAlways;
  recorders_.record({rules_.name, dtypes_, verdict_, doubts_, checked_, needs_rule_,
                     recorders_.scope().in_gradient, raised});
  if (raises) {
    if (Capturing* capture = this_threads_capture()) capture->has_failed = true;
    recorders_.give_up();
    objection->raise();
  }
  if (objection != nullptr && !can_run_anyway_) running_ = verdict_.accepting().members().front();
}

void Call::refuse(Products products, const Reason& reason) {
  verdict_.object(products, Kind::kRefused, [&](Product /*product*/) { return reason; });
  conclude_if_lost();
}

void Call::object(const Rules& rules, Products products, Ground ground, const Sentence& sentence) {
  const Products others = rules.owners - products;
  const auto reason_for = [&](Product product) -> Reason {
    if (ground == Ground::kGap)
      return {sentence.text + ".", sentence.text + ".", sentence.cause, sentence.advice};
    const std::string complaint =
        ground == Ground::kDevice
            ? invalid_parameter(rules, sentence.text, rules.code_of_shape_errors)
            : own_limit(rules, sentence.text);
    return {complaint + (others.empty() ? "" : accepted_elsewhere(product, others)), complaint,
            sentence.cause, sentence.advice};
  };
  verdict_.object(products, ground == Ground::kGap ? Kind::kNotEmulated : Kind::kRefused,
                  reason_for);
  conclude_if_lost();
}

void Call::conclude_if_lost() {
  TORCH_INTERNAL_ASSERT(!concluded_, rules_.name, " made a check after it began to compute");
  if (verdict_.accepting().empty() && !can_run_anyway_) conclude();
}

void refuse_call(std::string_view op, Products products, const std::string& reason,
                 const std::string& advice) {
  Rules rules;
  rules.name = op;
  Call call(rules, /*only_forwards=*/true);
  call.can_run_anyway();
  call.limit(products, false, reason, Fix{advice});
  call.conclude();
}

}  // namespace npu_emu

#include "dispatch/call.h"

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

Call::Call(const Rules& rules, bool is_step)
    : rules_(rules),
      audience_(Unjudged::is_active() ? Audience::nobody() : Audience()),
      running_(audience_.scope().running()),
      verdict_(audience_.judged()),
      doubts_(audience_.recorders().empty() ? Products{} : verdict_.accepting()),
      is_step_(is_step),
      checked_(rules.rows.empty() ? Products{} : kEveryProduct) {
  if (checked_.empty()) return;
  verdict_.check_presence(rules_);
  conclude_if_lost();
}

void Call::describe(c10::ArrayRef<c10::IValue> arguments) {
  if (!audience_.recorders().empty()) dtypes_ = dtypes_of(arguments);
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
  if (checked_.empty() && is_step_) return;

  const Objection* objection = verdict_.objection_of(running_);
  const bool can_run = can_run_anyway_ || !verdict_.accepting().empty();
  const bool raises = objection != nullptr && !(can_run && audience_.keeps_going());
  audience_.hear(
      {rules_.name, dtypes_, verdict_, doubts_, checked_, audience_.scope().in_gradient, raises});
  if (raises) {
    if (!audience_.recorders().empty()) audience_.recorders().back()->give_up();
    objection->raise();
  }
  if (objection != nullptr && !can_run_anyway_) running_ = verdict_.accepting().members().front();
}

void Call::object(const Rules& rules, Products products, Ground kind, const Reason& reason) {
  const Products others = rules.owners - products;
  const auto message = [&](Product product) {
    if (kind == Ground::kGap) return reason.text + ".";
    return (kind == Ground::kDevice
                ? invalid_parameter(rules, reason.text, rules.code_of_shape_errors)
                : own_limit(rules, reason.text)) +
           (others.empty() ? "" : accepted_elsewhere(product, others));
  };
  verdict_.object(products, kind == Ground::kGap ? Outcome::kNotEmulated : Outcome::kRefused,
                  message, reason.cause);
  conclude_if_lost();
}

void Call::conclude_if_lost() {
  TORCH_INTERNAL_ASSERT(!concluded_, rules_.name, " made a check after it began to compute");
  if (verdict_.accepting().empty() && !can_run_anyway_) conclude();
}

}  // namespace npu_emu

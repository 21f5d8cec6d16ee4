#include "dispatch/call.h"

#include "rules/messages.h"

namespace npu_emu {

Call::Call(const Rules& rules, bool is_step)
    : rules_(rules),
      scope_(current_scope()),
      running_(scope_.running()),
      verdict_(scope_.recorders.empty() ? Products{running_} : kEveryProduct),
      is_step_(is_step) {
  if (rules_.rows.empty()) return;
  verdict_.check_presence(rules_);
  conclude_if_lost();
}

void Call::check_dtypes(c10::ArrayRef<Dtype> given) {
  verdict_.check_dtypes(rules_, given);
  conclude_if_lost();
}

bool Call::computes(const at::Tensor& result) {
  conclude();
  return !result.is_meta() && result.numel() > 0;
}

void Call::conclude() {
  if (std::exchange(concluded_, true)) return;
  const bool is_unchecked = rules_.rows.empty() && verdict_.objections().empty();
  if (is_unchecked && is_step_) return;
  if (is_unchecked) verdict_ = Verdict({});
  for (const auto& recorder : scope_.recorders) {
    recorder->hear(rules_.name, verdict_, scope_.in_gradient);
  }

  const Objection* objection = verdict_.objection_of(running_);
  if (objection == nullptr) return;
  const bool keeps_going =
      !scope_.recorders.empty() && scope_.recorders.back()->keeps_going(verdict_);
  if (!keeps_going || verdict_.accepting().empty()) objection->raise();
  running_ = verdict_.accepting().members().front();
}

void Call::object(Products products, Kind kind, const Reason& reason) {
  const Products others = rules_.owners - products;
  const auto message = [&](Product product) {
    if (kind == Kind::kGap) return reason.text + ".";
    return (kind == Kind::kDevice ? invalid_parameter : own_limit)(rules_, reason.text) +
           (others.empty() ? "" : accepted_elsewhere(product, others));
  };
  verdict_.object(products, kind == Kind::kGap ? Outcome::kNotEmulated : Outcome::kRefused, message,
                  reason.cause);
  conclude_if_lost();
}

void Call::conclude_if_lost() {
  TORCH_INTERNAL_ASSERT(!concluded_, rules_.name, " made a check after it began to compute");
  if (verdict_.accepting().empty()) conclude();
}

}  // namespace npu_emu

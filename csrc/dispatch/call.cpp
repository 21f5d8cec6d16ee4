#include "dispatch/call.h"

#include "rules/messages.h"

namespace npu_emu {

namespace {

c10::SmallVector<Recorder*, 2> recorders_of(const Scope& scope) {
  c10::SmallVector<Recorder*, 2> recorders;
  if (process_recorder() != nullptr && !Unjudged::is_active())
    recorders.push_back(process_recorder());
  for (const auto& recorder : scope.recorders) recorders.push_back(recorder.get());
  return recorders;
}

Products judged_for(Product running, c10::ArrayRef<Recorder*> recorders) {
  Products products{running};
  for (const Recorder* recorder : recorders) products |= recorder->products();
  return products;
}

}  // namespace

Call::Call(const Rules& rules, bool is_step)
    : rules_(rules),
      scope_(Unjudged::is_active() ? Scope{Product::kA2, {}} : current_scope()),
      recorders_(recorders_of(scope_)),
      running_(scope_.running()),
      verdict_(judged_for(running_, recorders_)),
      is_step_(is_step),
      is_checked_(!rules.rows.empty()) {
  if (!is_checked_) return;
  verdict_.check_presence(rules_);
  conclude_if_lost();
}

void Call::check_dtypes(const Rules& rules, c10::ArrayRef<Dtype> given, Products products) {
  is_checked_ = true;
  verdict_.check_dtypes(rules, given, products);
  conclude_if_lost();
}

void Call::check_rank(const Rules& rules, int64_t rank, int64_t highest, Products products) {
  if (rank <= highest) return;
  object(rules, products, Kind::kDevice,
         reason_of("The ", rules.arguments.front(), " tensor cannot be larger than ", highest,
                   " dimensions"));
}

bool Call::computes(const at::Tensor& result) {
  conclude();
  return !result.is_meta() && result.numel() > 0;
}

void Call::conclude() {
  if (std::exchange(concluded_, true)) return;
  const bool is_unchecked = !is_checked_ && verdict_.objections().empty();
  if (is_unchecked && is_step_) return;
  if (is_unchecked) verdict_ = Verdict({});
  for (Recorder* recorder : recorders_) {
    recorder->hear(rules_.name, verdict_, scope_.in_gradient);
  }

  const Objection* objection = verdict_.objection_of(running_);
  if (objection == nullptr) return;
  const bool keeps_going = !recorders_.empty() && recorders_.back()->keeps_going(verdict_);
  if (!keeps_going || verdict_.accepting().empty()) objection->raise();
  running_ = verdict_.accepting().members().front();
}

void Call::object(const Rules& rules, Products products, Kind kind, const Reason& reason) {
  const Products others = rules.owners - products;
  const auto message = [&](Product product) {
    if (kind == Kind::kGap) return reason.text + ".";
    return (kind == Kind::kDevice
                ? invalid_parameter(rules, reason.text, rules.code_of_shape_errors)
                : own_limit(rules, reason.text)) +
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

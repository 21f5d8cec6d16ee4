#include "device/bridge/jit_route.h"

#include "rules/messages.h"
#include "rules/options.h"

namespace npu_emu::device {

Products taking_jit_route() {
  return products_with(Option::kJitCompile) & products_with(Capability::kJitRoute);
}

Reason without_jit(Reason reason) {
  reason.complaint +=
      " That is the answer with jit_compile=False. The rules for True, this card's default, are "
      "not published.";
  return reason;
}

void check_dtypes_by_route(Call& call, const Rules& rules, c10::ArrayRef<Dtype> given,
                           Products by_jit) {
  call.check_dtypes(rules, given, kEveryProduct - by_jit);
  if (by_jit.empty() || !call.takes_doubts()) return;
  call.doubt(by_jit - rules.accepting(given), Kind::kJitCompile,
             [&](Product product) { return without_jit(wrong_dtypes(rules, product, given)); });
}

}  // namespace npu_emu::device

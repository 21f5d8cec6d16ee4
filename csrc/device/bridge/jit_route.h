// With jit_compile=True, 310P and 910 take an older route, on which a refusal is only a doubt.
#pragma once

#include "judge/call.h"

namespace npu_emu::device {

// The products that now take the older route, whose rules are not published.
Products taking_jit_route();

// Turns what a card says with jit_compile=False into a doubt about its default route.
Reason without_jit(Reason reason);

// On the products `by_jit`, dtypes that the rules refuse give a doubt, and no refusal.
void check_dtypes_by_route(Call& call, const Rules& rules, c10::ArrayRef<Dtype> given,
                           Products by_jit);

}  // namespace npu_emu::device

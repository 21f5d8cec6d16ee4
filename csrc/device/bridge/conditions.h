// What the device asks of an ATen call that a row of dtypes and ranks cannot state.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

using Condition = void (*)(Call& call, const Boxed& arguments);

// Returns null if the operator family has no condition.
Condition condition_of(std::string_view family);

// Whether the family's condition judges the dtypes of kRare.
bool has_condition_on_rare(std::string_view family);

// The products that now take the older route, whose rules are not published.
Products taking_jit_route();

// Turns what a card says with jit_compile=False into a doubt about its default route.
Reason without_jit(Reason reason);

// What the rules refuse is only in doubt on the products `by_jit`.
void check_dtypes_by_route(Call& call, const Rules& rules, c10::ArrayRef<Dtype> given,
                           Products by_jit);

// For any call that drops elements on 310P.
void doubt_dropout(Call& call);

bool casts_on_device(const Boxed& call);

inline constexpr const char* kMergeDimensions =
    "Merge dimensions with reshape or flatten before the call, and split them again after it.";

}  // namespace npu_emu::device

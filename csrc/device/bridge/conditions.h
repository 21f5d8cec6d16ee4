// What the device asks of an ATen call that a row of dtypes and ranks cannot state.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

using Condition = void (*)(Call& call, const Boxed& arguments);

// Returns null if the operator family has no condition.
Condition condition_of(std::string_view family);

// Whether the family's condition judges the dtypes of kPartlyJudged.
bool condition_judges_all_dtypes(std::string_view family);

// For any call that drops elements on 310P.
void doubt_dropout(Call& call);

bool casts_on_device(const Boxed& call);

inline constexpr const char* kMergeDimensions =
    "Merge dimensions with reshape or flatten before the call, and split them again after it.";

}  // namespace npu_emu::device

// scaled_dot_product_attention, with the card's checks and routes.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

void check_attention(Call& call, const Boxed& attention);
void run_attention(const OperatorHandle& op, Stack& stack);

// Without this, the fused route would hold all its scores.
void register_attention_choice();

}  // namespace npu_emu::device

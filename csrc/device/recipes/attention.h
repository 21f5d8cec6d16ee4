// scaled_dot_product_attention, with the card's checks and routes.
#pragma once

#include "device/bridge/boxed.h"
#include "device/memory/whole_call.h"

namespace npu_emu::device {

void check_attention(Call& call, const Boxed& attention);
void run_attention(const OperatorHandle& op, Stack& stack);

// Lets torch choose the CPU's flash kernel for npu tensors, so that not all scores are held.
void register_attention_choice();

// Nothing, for a call that torch refuses.
std::optional<Workspace> workspace_of_attention(const Boxed& attention);

}  // namespace npu_emu::device

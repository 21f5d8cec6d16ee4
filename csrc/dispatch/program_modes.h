// A program's own dispatch mode, such as a checkpointing policy, must see the operator that the
// program called: torch.ops.npu.NAME, and not the operators of npu_emu that it forwards to.
#pragma once

#include "dispatch/registry.h"

namespace npu_emu {

// Hands the call to such a mode under the name `alias`, and records its gradient. Returns false if
// there is no such mode, or if it has had its turn.
bool show_to_program_mode(const Entry& entry, const c10::OperatorHandle& alias,
                          c10::DispatchKeySet keys, Stack& stack);

}  // namespace npu_emu

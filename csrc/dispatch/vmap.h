#pragma once

#include "dispatch/registry.h"

namespace npu_emu {

// torch.vmap. Masks, axes and rank limits all refer to one sample, so each gets a call of its own.
void run_per_sample(const Entry& entry, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                    Stack& stack);

}  // namespace npu_emu

#pragma once

#include "dispatch/registry.h"

namespace npu_emu {

// torch.vmap. Masks, axes and rank limits all refer to one sample, so each sample gets its own
// call.
void run_per_sample(const Entry& entry, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                    Stack& stack);

}  // namespace npu_emu

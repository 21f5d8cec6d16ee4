#pragma once

#include "dispatch/registry.h"

namespace npu_emu {

// Serves torch.func.functionalize for a composite that writes to its arguments. It writes to
// copies, which then replace the arguments' values. The private operators cannot have this kernel:
// torch.compile would no longer functionalize them.
void run_on_copies(const Entry& entry, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                   Stack& stack);

}  // namespace npu_emu

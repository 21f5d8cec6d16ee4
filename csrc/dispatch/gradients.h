// Autograd for our operators.
#pragma once

#include "dispatch/declaration.h"

namespace npu_emu {

// Refuses a forward-mode tangent, which would otherwise be dropped in silence.
bool needs_gradient(const Tensor& tensor);

// Makes the fresh `result` depend on `input`, whose gradient is then the operator of this name,
// applied to the incoming gradient and `arguments`. Tensors come first among those.
Tensor with_gradient(const Tensor& input, const Tensor& result, const std::string& op,
                     c10::ArrayRef<c10::IValue> arguments = {});

// Serves each kind of Gradient. `op` is the entry's operator, or an alias of it.
void run_autograd(const Entry& entry, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  Stack& stack);

}  // namespace npu_emu

#include "dispatch/functionalization.h"

#include <ATen/FunctionalTensorWrapper.h>
#include <ATen/core/LegacyTypeDispatch.h>

#include "dispatch/boxed_tensors.h"

namespace npu_emu {

namespace functional = at::functionalization::impl;

void run_on_copies(const Entry& entry, const c10::OperatorHandle& /*op*/,
                   c10::DispatchKeySet /*keys*/, Stack& stack) {
  const std::vector<c10::Argument>& arguments = entry.schema.arguments();
  const size_t first = stack.size() - arguments.size();
  std::vector<TensorPair> written;  // each argument, and its copy
  for (size_t i = 0; i < arguments.size(); ++i) {
    replace_tensors(stack[first + i], [&](const Tensor& argument) {
      if (!functional::isFunctionalTensor(argument)) return argument;
      functional::sync(argument);
      Tensor value = functional::from_functional_tensor(argument);
      if (!is_written(arguments[i])) return value;
      const at::AutoDispatchSkipFunctionalize below;
      const Unjudged part;
      return std::get<1>(written.emplace_back(argument, value.clone()));
    });
  }
  {
    const at::AutoDispatchSkipFunctionalize below;
    entry.handle.callBoxed(stack);
  }
  for (const auto& [argument, copy] : written) {
    functional::replace_(argument, copy);
    functional::commit_update(argument);
    functional::sync(argument);
    for (size_t i = first; i < stack.size(); ++i) {
      if (stack[i].toTensor().is_same(copy)) stack[i] = argument;
    }
  }
}

}  // namespace npu_emu

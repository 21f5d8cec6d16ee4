#include "dispatch/gradients.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/VariableHooksInterface.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dispatch/registry.h"

namespace npu_emu {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// The library's only autograd function. Its header doubles the time that a file takes to compile.
struct OperatorGradient : torch::autograd::Function<OperatorGradient> {
  // Hides the tensors, which would count as inputs.
  struct Recorded {
    const Tensor& result;
    const std::string& op;
    c10::ArrayRef<c10::IValue> arguments;
  };

  static Tensor forward(AutogradContext* context, const Tensor& /*input*/, Recorded recorded) {
    variable_list tensors;
    Stack constants{recorded.op};
    for (const c10::IValue& argument : recorded.arguments) {
      if (argument.isTensor()) {
        tensors.push_back(argument.toTensor());
      } else {
        constants.push_back(argument);
      }
    }
    context->save_for_backward(std::move(tensors));
    context->saved_data["constants"] = c10::ivalue::Tuple::create(std::move(constants));
    return recorded.result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const Tensor& incoming = gradients[0];
    Stack stack{incoming.is_sparse() ? incoming.to_dense() : incoming};
    for (const Tensor& tensor : context->get_saved_variables()) stack.emplace_back(tensor);
    const auto& constants = context->saved_data["constants"].toTupleRef().elements();
    stack.insert(stack.end(), constants.begin() + 1, constants.end());

    Scope scope = current_scope();
    scope.in_gradient = true;
    const ScopeGuard guard(std::move(scope));
    const std::string& op = constants[0].toStringRef();
    c10::Dispatcher::singleton().findSchemaOrThrow(op.c_str(), "").callBoxed(stack);
    const Tensor& dense = stack[0].toTensor();
    return {incoming.is_sparse() ? dense.sparse_mask(incoming.coalesce()) : dense, {}};
  }
};

bool needs_gradient(const Tensor& tensor) {
  if (!tensor.defined()) return false;
  TORCH_CHECK(!tensor._fw_grad(/*level=*/0).defined(),
              "npu_emu: forward-mode differentiation is not supported");
  return tensor.requires_grad() && c10::GradMode::is_enabled();
}

// torch has one functionalization in C++ and one in Python.
bool is_traced(const Tensor& tensor) {
  return tensor.key_set().has(c10::DispatchKey::Functionalize) ||
         c10::impl::TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::FUNCTIONAL);
}

Tensor with_gradient(const Tensor& input, const Tensor& result, const std::string& op,
                     c10::ArrayRef<c10::IValue> arguments) {
  return OperatorGradient::apply(input, OperatorGradient::Recorded{result, op, arguments});
}

void run_autograd(const Entry& entry, c10::DispatchKeySet keys, Stack& stack) {
  const Gradient kind = entry.traits.gradient;
  const c10::ArrayRef<c10::IValue> arguments =
      torch::jit::last(stack, entry.schema.arguments().size());
  bool is_recorded = false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].isTensor() || !needs_gradient(arguments[i].toTensor())) continue;
    if (kind == Gradient::kDetached) continue;
    const std::string& name = entry.schema.arguments()[i].name();
    TORCH_CHECK(kind == Gradient::kMissing || (i == 0 && kind != Gradient::kRefused),
                entry.traits.rules.name, ": ", name, " gets no gradient, but requires one; pass ",
                name, ".detach()");
    is_recorded = true;
  }

  const auto run_below_autograd = [&] {
    const at::AutoDispatchBelowADInplaceOrView guard;
    entry.handle.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
  };
  if (!is_recorded) {
    run_below_autograd();
  } else if (kind == Gradient::kMissing) {
    at::impl::GetVariableHooks()->basic_autograd_not_implemented_fallback(entry.handle, keys,
                                                                          &stack);
  } else if (kind == Gradient::kOwn) {
    const Rules none;
    Call step(none, /*is_step=*/true);
    entry.traits.differentiable_body.run(step, stack);
  } else {
    const c10::SmallVector<c10::IValue, 4> kept(arguments.begin(), arguments.end());
    run_below_autograd();
    stack.back() =
        with_gradient(kept[0].toTensor(), stack.back().toTensor(), entry.handle.schema().name(),
                      c10::ArrayRef<c10::IValue>(kept).slice(1));
  }
}

}  // namespace npu_emu

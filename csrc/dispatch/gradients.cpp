#include "dispatch/gradients.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/VariableHooksInterface.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dispatch/registry.h"
#include "dispatch/scratch.h"

namespace npu_emu {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct OperatorGradient : torch::autograd::Function<OperatorGradient> {
  // Hides these tensors from autograd, which would count them as inputs.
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

namespace {

// This is an operator so that a compiled backward raises when it runs, not when it is traced.
Tensor no_gradient(Call& call, const Tensor& incoming, std::string_view op, bool is_our_gap) {
  call.emulate_only_if(kEveryProduct, !is_our_gap || incoming.is_meta(), "the gradient of ", op,
                       " is not emulated");
  Tensor result = incoming.new_empty({});
  TORCH_CHECK(!call.computes(result), op, " has no gradient: call it under torch.no_grad()");
  return result;
}

const Operator kNoGradient("_no_gradient");

// `wanted` has the positions of the arguments that need a gradient.
variable_list gradients_of_formula(const Entry& entry, Stack stack, c10::IntArrayRef wanted,
                                   const Tensor& incoming) {
  const bool is_recorded = c10::GradMode::is_enabled();
  const c10::AutoGradMode recording(true);
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const Unjudged parts;
  const OneKernel kernel(/*is_already_charged=*/true);
  variable_list inputs;
  for (const int64_t position : wanted) {
    const Tensor& given = stack[position].toTensor();
    stack[position] =
        inputs.emplace_back(is_recorded ? given.alias() : given.detach().requires_grad_());
  }
  entry.arguments.drop_unused(stack);
  const Rules none;
  Call forwarding(none, /*only_forwards=*/true);
  entry.traits.differentiable_body.run(forwarding, stack);
  const Tensor& result = stack.back().toTensor();
  if (!result.requires_grad()) return variable_list(inputs.size());
  variable_list gradients =
      torch::autograd::grad({result}, inputs, {incoming.to(result.scalar_type())}, is_recorded,
                            is_recorded, /*allow_unused=*/true);
  for (const Tensor& gradient : gradients) kernel.keep(gradient);
  return gradients;
}

}  // namespace

// For a call whose results depend on any of its tensors.
struct CallGradient : torch::autograd::Function<CallGradient> {
  struct Recorded {
    const Entry& entry;
    std::vector<int64_t> wanted;  // the positions of the inputs
    Stack values;                 // the arguments, and then the results
  };

  static variable_list forward(AutogradContext* context, at::TensorList inputs, Recorded recorded) {
    const Gradient kind = recorded.entry.traits.gradient;
    const size_t arity = recorded.entry.schema.arguments().size();
    variable_list results;
    for (size_t i = arity; i < recorded.values.size(); ++i)
      results.push_back(recorded.values[i].toTensor());
    if (kind == Gradient::kRaises) {
      recorded.values.clear();
      for (const Tensor& input : inputs) recorded.values.emplace_back(input.sym_sizes());
    } else {
      context->mark_non_differentiable({results.begin() + 1, results.end()});
      context->set_materialize_grads(false);  // or backward would get zeros for those results
      if (kind == Gradient::kOfFormula) recorded.values.resize(arity);
    }
    variable_list tensors(recorded.values.size());
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (recorded.values[i].isTensor())
        tensors[i] = std::exchange(recorded.values[i], {}).toTensor();
    }
    context->save_for_backward(std::move(tensors));
    context->saved_data["values"] = c10::ivalue::Tuple::create(std::move(recorded.values));
    context->saved_data["wanted"] = recorded.wanted;
    context->saved_data["entry"] = recorded.entry.position;
    return results;
  }

  static variable_list backward(AutogradContext* context, const variable_list& incoming) {
    const Entry& entry = entries()[context->saved_data["entry"].toInt()];
    const std::vector<int64_t> wanted = context->saved_data["wanted"].toIntVector();
    if (entry.traits.gradient != Gradient::kRaises && !incoming[0].defined())
      return variable_list(wanted.size() + 1);
    Stack values = context->saved_data["values"].toTupleRef().elements().vec();
    const variable_list tensors = context->get_saved_variables();
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (tensors[i].defined()) values[i] = tensors[i];
    }

    variable_list gradients;
    if (entry.traits.gradient == Gradient::kOfFormula) {
      gradients = gradients_of_formula(entry, std::move(values), wanted, incoming[0]);
    } else if (entry.traits.gradient == Gradient::kRaises) {
      const Tensor error =
          kNoGradient.call(incoming[0], entry.traits.rules.name, entry.traits.lacks_gradient_here)
              .to(at::kFloat);
      for (const c10::IValue& shape : values)
        gradients.push_back(error.expand_symint(shape.toSymIntVector()));
    } else {
      const Stack results = torch::jit::pop(values, entry.schema.returns().size());
      const variable_list first = entry.traits.backward(values, results, incoming[0]);
      for (const size_t position : wanted)
        gradients.push_back(position < first.size() ? first[position] : Tensor());
    }
    gradients.emplace_back();
    return gradients;
  }
};

bool needs_gradient(const Tensor& tensor) {
  if (!tensor.defined()) return false;
  TORCH_CHECK(!tensor._fw_grad(/*level=*/0).defined(),
              "npu_emu: forward-mode differentiation is not supported");
  return tensor.requires_grad() && c10::GradMode::is_enabled();
}

Tensor with_gradient(const Tensor& input, const Tensor& result, const std::string& op,
                     c10::ArrayRef<c10::IValue> arguments) {
  return OperatorGradient::apply(input, OperatorGradient::Recorded{result, op, arguments});
}

void run_autograd(const Entry& entry, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  Stack& stack) {
  const Gradient kind = entry.traits.gradient;
  const c10::ArrayRef<c10::IValue> arguments =
      torch::jit::last(stack, entry.schema.arguments().size());
  const bool takes_any =
      kind != Gradient::kForbidden && kind != Gradient::kSameOperator && kind != Gradient::kOwn;
  std::vector<int64_t> wanted;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].isTensor() || !needs_gradient(arguments[i].toTensor())) continue;
    const std::string& name = entry.schema.arguments()[i].name();
    TORCH_CHECK(takes_any || (i == 0 && kind != Gradient::kForbidden), entry.traits.rules.name,
                ": ", name, " gets no gradient, but requires one; pass ", name, ".detach()");
    wanted.push_back(static_cast<int64_t>(i));
  }

  const auto run_below_autograd = [&] {
    const at::AutoDispatchBelowADInplaceOrView guard;
    op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, &stack);
  };
  if (wanted.empty() || kind == Gradient::kDetached) {
    run_below_autograd();
  } else if (kind == Gradient::kWarns) {
    at::impl::GetVariableHooks()->basic_autograd_not_implemented_fallback(op, keys, &stack);
  } else if (kind == Gradient::kOwn) {
    const Rules none;
    Call forwarding(none, /*only_forwards=*/true);
    entry.traits.differentiable_body.run(forwarding, stack);
  } else if (takes_any) {
    Stack values = arguments.vec();
    variable_list inputs;
    for (const int64_t position : wanted) inputs.push_back(values[position].toTensor());
    run_below_autograd();
    for (c10::IValue& result : torch::jit::pop(stack, entry.schema.returns().size()))
      values.push_back(std::move(result));
    const variable_list results = CallGradient::apply(
        at::TensorList(inputs), CallGradient::Recorded{entry, wanted, std::move(values)});
    stack.insert(stack.end(), results.begin(), results.end());
  } else {
    const c10::SmallVector<c10::IValue, 4> kept(arguments.begin(), arguments.end());
    run_below_autograd();
    stack.back() =
        with_gradient(kept[0].toTensor(), stack.back().toTensor(), entry.handle.schema().name(),
                      c10::ArrayRef<c10::IValue>(kept).slice(1));
  }
}

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<no_gradient>(
                "_no_gradient(Tensor incoming, str op, bool is_our_gap=False) -> Tensor")
                .gradient(Gradient::kNone));
}

}  // namespace npu_emu

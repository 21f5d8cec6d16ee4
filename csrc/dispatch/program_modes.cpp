#include "dispatch/program_modes.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cstring>

#include "dispatch/boxed_tensors.h"
#include "dispatch/gradients.h"

namespace npu_emu {
namespace {

// A tracer's modes do not count: they must see the npu_emu operators, which stored programs name.
bool has_only_program_modes() {
  using Modes = c10::impl::TorchDispatchModeTLS;
  using Tracer = c10::impl::TorchDispatchModeKey;
  return Modes::stack_len() > 0 && !Modes::get_mode(Tracer::FAKE) &&
         !Modes::get_mode(Tracer::PROXY) && !Modes::get_mode(Tracer::FUNCTIONAL);
}

Stack with_tensors(Stack values, const std::vector<Tensor>& tensors) {
  auto next = tensors.begin();
  for (c10::IValue& value : values) replace_tensors(value, [&](const Tensor&) { return *next++; });
  return values;
}

// A mode runs the call below the dispatch key that bumps versions. Autograd needs those versions to
// detect a stale tensor.
void count_writes(const c10::FunctionSchema& schema, const Stack& arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!is_written(schema.arguments()[i])) continue;
    for_each_tensor(arguments[i], [](const Tensor& tensor) {
      if (!tensor.is_inference()) tensor.unsafeGetTensorImpl()->bump_version();
    });
  }
}

at::Generator generator_of(const Tensor& input) {
  return at::globalContext().defaultGenerator(input.device());
}

// Returns `state` if the generator has moved on from it, and otherwise an undefined tensor.
Tensor if_drawn_since(const Tensor& state, const at::Generator& generator) {
  const Tensor now = generator.get_state();
  const bool is_same = std::memcmp(now.data_ptr(), state.data_ptr(), state.nbytes()) == 0;
  return is_same ? Tensor() : state;
}

}  // namespace

// A composite gets its gradient from its parts. The mode has hidden them, so backward runs the
// composite again.
struct RerunGradient : torch::autograd::Function<RerunGradient> {
  struct Recorded {
    const Entry& entry;
    const Stack& arguments;
    const Tensor& random_state;
    std::vector<Tensor> results;
  };

  static std::vector<Tensor> forward(torch::autograd::AutogradContext* context,
                                     at::TensorList inputs, Recorded recorded) {
    context->set_materialize_grads(false);
    context->save_for_backward(inputs.vec());
    const std::vector<Tensor> blanks(inputs.size(), at::detail::empty_cpu({0}, at::kFloat));
    context->saved_data["arguments"] =
        c10::ivalue::Tuple::create(with_tensors(recorded.arguments, blanks));
    context->saved_data["entry"] = recorded.entry.position;
    context->saved_data["random_state"] = recorded.random_state;
    // As in each of our composites, only the first floating result has a gradient.
    const auto first = std::find_if(recorded.results.begin(), recorded.results.end(),
                                    [](const Tensor& one) { return one.is_floating_point(); });
    if (first != recorded.results.end())
      context->mark_non_differentiable({first + 1, recorded.results.end()});
    return std::move(recorded.results);
  }

  static std::vector<Tensor> rerun(torch::autograd::AutogradContext* context,
                                   const std::vector<Tensor>& inputs) {
    const Entry& entry = entries()[context->saved_data["entry"].toInt()];
    Stack stack =
        with_tensors(context->saved_data["arguments"].toTupleRef().elements().vec(), inputs);
    const Tensor state_of_forward = context->saved_data["random_state"].toTensor();
    at::Generator generator = generator_of(inputs[0]);
    const auto restore = c10::make_scope_exit([&, later_state = generator.get_state()] {
      if (state_of_forward.defined()) generator.set_state(later_state);
    });
    if (state_of_forward.defined()) generator.set_state(state_of_forward);
    const Unjudged judged_in_forward;
    entry.handle.callBoxed(stack);
    return all_tensors(stack);
  }

  static std::vector<Tensor> backward(torch::autograd::AutogradContext* context,
                                      const std::vector<Tensor>& incoming) {
    const bool is_recorded = c10::GradMode::is_enabled();
    const c10::AutoGradMode recording(true);
    std::vector<Tensor> inputs = context->get_saved_variables();
    std::vector<Tensor> wanted;
    for (Tensor& input : inputs) {
      if (input.requires_grad()) wanted.push_back(input = input.alias());
    }
    const std::vector<Tensor> results = rerun(context, inputs);
    std::vector<Tensor> roots;
    std::vector<Tensor> of_roots;
    for (size_t i = 0; i < results.size(); ++i) {
      if (!incoming[i].defined() || !results[i].requires_grad()) continue;
      roots.push_back(results[i]);
      of_roots.push_back(incoming[i]);
    }
    std::vector<Tensor> gradients(inputs.size() + 1);
    if (roots.empty()) return gradients;
    const std::vector<Tensor> found = torch::autograd::grad(roots, wanted, of_roots, is_recorded,
                                                            is_recorded, /*allow_unused=*/true);
    for (size_t i = 0, next = 0; i < inputs.size(); ++i) {
      if (inputs[i].requires_grad()) gradients[i] = found[next++];
    }
    return gradients;
  }
};

bool show_to_program_mode(const Entry& entry, const c10::OperatorHandle& alias,
                          c10::DispatchKeySet keys, Stack& stack) {
  if (!keys.has_any(c10::autograd_dispatch_keyset) || !has_only_program_modes()) return false;
  const Stack arguments = torch::jit::last(stack, entry.schema.arguments().size()).vec();
  const std::vector<Tensor> inputs = all_tensors(arguments);
  const bool is_tracked = std::any_of(inputs.begin(), inputs.end(), needs_gradient);
  // Only the parts can tell autograd of a write, and a subclass has rules only for the parts.
  const auto has_no_data = [](const Tensor& input) { return is_wrapper(input) || input.is_meta(); };
  if (std::any_of(inputs.begin(), inputs.end(), has_no_data) ||
      (is_tracked && entry.schema.is_mutable()))
    return false;
  if (is_tracked && !entry.traits.is_composite && entry.traits.gradient != Gradient::kNone) {
    run_autograd(entry, alias, keys, stack);
    return true;
  }
  const Tensor random_state = is_tracked ? generator_of(inputs[0]).get_state() : Tensor();
  {
    const at::AutoDispatchBelowAutograd guard;
    alias.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
  }
  count_writes(entry.schema, arguments);
  if (!is_tracked || !entry.traits.is_composite) return true;
  // A cast to the format that a tensor has already gives that tensor back.
  if (!stack.empty() && stack.back().isTensor() && stack.back().toTensor().is_same(inputs[0]))
    return true;
  const Stack results = torch::jit::pop(stack, entry.schema.returns().size());
  const std::vector<Tensor> tracked = RerunGradient::apply(
      at::TensorList(inputs),
      RerunGradient::Recorded{entry, arguments,
                              if_drawn_since(random_state, generator_of(inputs[0])),
                              all_tensors(results)});
  for (c10::IValue& result : with_tensors(results, tracked)) stack.push_back(std::move(result));
  return true;
}

}  // namespace npu_emu

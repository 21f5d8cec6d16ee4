#include "dispatch/program_modes.h"

#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/custom_function.h>

#include "dispatch/boxed_tensors.h"
#include "dispatch/gradients.h"

namespace npu_emu {
namespace {

// A tracer's modes go on to see the parts, which is what stored programs name.
bool has_only_program_modes() {
  using Modes = c10::impl::TorchDispatchModeTLS;
  using Tracer = c10::impl::TorchDispatchModeKey;
  return Modes::stack_len() > 0 && !Modes::get_mode(Tracer::FAKE) &&
         !Modes::get_mode(Tracer::PROXY) && !Modes::get_mode(Tracer::FUNCTIONAL);
}

std::vector<Tensor> all_tensors(c10::ArrayRef<c10::IValue> values) {
  std::vector<Tensor> tensors;
  for (const c10::IValue& value : values)
    for_each_tensor(value, [&](const Tensor& tensor) { tensors.push_back(tensor); });
  return tensors;
}

Stack with_tensors(Stack values, const std::vector<Tensor>& tensors) {
  auto next = tensors.begin();
  for (c10::IValue& value : values) replace_tensors(value, [&](const Tensor&) { return *next++; });
  return values;
}

// Only attention's dropout draws random numbers.
std::optional<at::Generator> generator_of(const Entry& entry, const Stack& arguments) {
  const auto keep_prob = entry.schema.argumentIndexWithName("keep_prob");
  if (!keep_prob || arguments[*keep_prob].toDouble() >= 1) return std::nullopt;
  return at::globalContext().defaultGenerator(arguments[0].toTensor().device());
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
    return std::move(recorded.results);
  }

  static std::vector<Tensor> rerun(torch::autograd::AutogradContext* context,
                                   const std::vector<Tensor>& inputs) {
    const Entry& entry = entries()[context->saved_data["entry"].toInt()];
    Stack stack =
        with_tensors(context->saved_data["arguments"].toTupleRef().elements().vec(), inputs);
    std::optional<at::Generator> generator = generator_of(entry, stack);
    const Tensor later_state = generator ? generator->get_state() : Tensor();
    if (generator) generator->set_state(context->saved_data["random_state"].toTensor());
    const Unjudged judged_in_forward;
    entry.handle.callBoxed(stack);
    if (generator) generator->set_state(later_state);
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
  if (std::any_of(inputs.begin(), inputs.end(), is_wrapper) ||
      (is_tracked && entry.schema.is_mutable()))
    return false;
  if (is_tracked && !entry.traits.is_composite && entry.traits.gradient != Gradient::kNone) {
    run_autograd(entry, alias, keys, stack);
    return true;
  }
  const std::optional<at::Generator> generator =
      is_tracked ? generator_of(entry, arguments) : std::nullopt;
  const Tensor random_state = generator ? generator->get_state() : Tensor();
  {
    const at::AutoDispatchBelowAutograd guard;
    alias.redispatchBoxed(keys & c10::after_autograd_keyset, &stack);
  }
  if (!is_tracked || !entry.traits.is_composite) return true;
  const Stack results = torch::jit::pop(stack, entry.schema.returns().size());
  const std::vector<Tensor> tracked = RerunGradient::apply(
      at::TensorList(inputs),
      RerunGradient::Recorded{entry, arguments, random_state, all_tensors(results)});
  for (c10::IValue& result : with_tensors(results, tracked)) stack.push_back(std::move(result));
  return true;
}

}  // namespace npu_emu

#include "device/memory/whole_call.h"

#include <ATen/SequenceNumber.h>
#include <torch/csrc/autograd/function.h>

#include <set>

#include "device/bridge/running_node.h"
#include "device/memory/account.h"
#include "device/memory/allocator.h"
#include "dispatch/scratch.h"

namespace npu_emu::device {
namespace {

using torch::autograd::Node;
using torch::autograd::variable_list;

// This record lives as long as autograd keeps any of the composite's own tensors.
struct KeptForBackward {
  std::vector<c10::Storage> arguments;
  std::optional<Charge> charge;
};

// Marks a node in the backward of a call that has a Workspace, and charges the gradients that leave
// the call.
struct PartOfBackward : torch::autograd::FunctionPostHook {
  variable_list operator()(const variable_list& gradients,
                           const variable_list& /*incoming*/) override {
    if (workspace != ProductBytes{}) const Charge for_a_moment(card, workspace);
    for (const size_t position : leaving) {
      if (position < gradients.size()) charge_if_scratch(gradients[position]);
    }
    return gradients;
  }

  // Compiled autograd makes other calls, so it has no use for this hook.
  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs& /*arguments*/) const override {}

  c10::DeviceIndex card = 0;
  ProductBytes workspace{};
  std::vector<size_t> leaving;
};

// The call's nodes are those that were made since `first`.
void mark_backward(const Tensor& result, uint64_t first, const ProductBytes& workspace) {
  const uint64_t end = at::sequence_number::peek();
  const auto is_part = [&](const Node* node) {
    return node != nullptr && first <= node->sequence_nr() && node->sequence_nr() < end;
  };
  std::set<Node*> seen;
  for (std::vector<Node*> open{result.grad_fn().get()}; !open.empty();) {
    Node* node = open.back();
    open.pop_back();
    if (!is_part(node) || !seen.insert(node).second) continue;
    auto hook = std::make_unique<PartOfBackward>();
    hook->card = result.device().index();
    if (seen.size() == 1) hook->workspace = workspace;
    for (size_t i = 0; i < node->num_outputs(); ++i) {
      open.push_back(node->next_edge(i).function.get());
      if (!is_part(open.back())) hook->leaving.push_back(i);
    }
    node->add_post_hook(std::move(hook));
  }
}

}  // namespace

bool is_in_backward_with_workspace() {
  const auto node = torch::autograd::get_current_node();
  if (!node) return false;
  const auto is_ours = [](const auto& hook) {
    return dynamic_cast<PartOfBackward*>(hook.get()) != nullptr;
  };
  return std::any_of(node->post_hooks().begin(), node->post_hooks().end(), is_ours) &&
         is_autograds_own();
}

void run_as_one_kernel(const Boxed& call, const std::optional<Workspace>& workspace,
                       c10::function_ref<void()> run) {
  if (is_scratch()) {
    const Unjudged parts;
    return run();
  }
  c10::SmallVector<c10::Storage, 4> arguments;
  for (const IValue& value : call.values()) {
    for_each_tensor(value, [&](const Tensor& tensor) {
      if (tensor.is_privateuseone() && tensor.has_storage()) arguments.push_back(tensor.storage());
    });
  }
  const c10::DeviceIndex card =
      arguments.empty() ? c10::DeviceIndex{0} : arguments[0].device().index();
  const auto kept = std::make_shared<KeptForBackward>();
  const uint64_t first_node = at::sequence_number::peek();
  std::optional<Charge> during_call;
  if (workspace) during_call.emplace(card, workspace->during_call);
  {
    const Unjudged parts;
    const Scratch scratch(kept, workspace.has_value());
    run();
  }
  for (const IValue& result : call.values()) for_each_tensor(result, charge_if_scratch);
  during_call.reset();
  if (workspace) mark_backward(call[0].toTensor(), first_node, workspace->during_backward);
  if (kept.use_count() == 1) return;
  kept->arguments.assign(arguments.begin(), arguments.end());
  if (!workspace) return;
  kept->arguments.push_back(call[0].toTensor().storage());
  kept->charge.emplace(card, workspace->until_backward);
}

}  // namespace npu_emu::device

#include "device/aten/backward.h"

#include <ATen/SavedTensorHooks.h>
#include <ATen/SequenceNumber.h>
#include <torch/csrc/autograd/function.h>

#include <algorithm>

namespace npu_emu::device {
namespace {

using torch::autograd::Node;
using torch::autograd::variable_list;

struct Marker : torch::autograd::FunctionPreHook {
  variable_list operator()(const variable_list& gradients) override { return gradients; }
};

bool is_marked(const Node& node) {
  return std::any_of(node.pre_hooks().begin(), node.pre_hooks().end(), [](const auto& hook) {
    return dynamic_cast<const Marker*>(hook.get()) != nullptr;
  });
}

// A leaf's node has the largest number of all, and no edges.
void mark(Node* node, uint64_t first) {
  if (node == nullptr || node->sequence_nr() < first || node->num_outputs() == 0 ||
      is_marked(*node))
    return;
  node->add_pre_hook(std::make_unique<Marker>());
  for (const auto& edge : node->next_edges()) mark(edge.function.get(), first);
}

}  // namespace

std::string running_node() {
  const auto node = torch::autograd::get_current_node();
  return node ? node->name() : "";
}

// One kind of checkpoint is a node of its own, and the other reruns under saved-tensor hooks.
bool is_autograds_own() {
  const std::string node = running_node();
  const bool may_rerun = node.find("Checkpoint") != std::string::npos ||
                         at::SavedTensorDefaultHooks::get_hooks().has_value();
  return !node.empty() && !(may_rerun && c10::GradMode::is_enabled());
}

void mark_nodes_of(c10::function_ref<at::Tensor()> forward) {
  const uint64_t first = at::sequence_number::peek();
  const at::Tensor result = forward();
  mark(result.grad_fn().get(), first);
}

bool is_in_marked_node() {
  const auto node = torch::autograd::get_current_node();
  return node && is_marked(*node);
}

}  // namespace npu_emu::device

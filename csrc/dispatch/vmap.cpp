#include "dispatch/vmap.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/ops/stack.h>

namespace npu_emu {
namespace {

const at::functorch::BatchedTensorImpl* batch_in(const c10::IValue& value) {
  return value.isTensor() ? at::functorch::maybeGetBatchedImpl(value.toTensor()) : nullptr;
}

int64_t innermost_level(const Stack& arguments) {
  int64_t level = 0;
  for (const c10::IValue& argument : arguments) {
    if (const auto* batch = batch_in(argument)) level = std::max(level, batch->level());
  }
  return level;
}

}  // namespace

void run_per_sample(const Entry& entry, c10::DispatchKeySet /*keys*/, Stack& stack) {
  const c10::impl::ExcludeDispatchKeyGuard below_vmap(c10::DispatchKey::FuncTorchBatched);
  const Stack arguments = torch::jit::pop(stack, entry.schema.arguments().size());
  const int64_t level = innermost_level(arguments);
  std::vector<std::pair<size_t, std::vector<Tensor>>> samples_by_position;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* batch = batch_in(arguments[i]);
    if (batch == nullptr || batch->level() != level) continue;
    samples_by_position.emplace_back(i, batch->value().unbind(batch->bdim()));
  }
  TORCH_CHECK(!samples_by_position.empty(), "vmap of ", entry.schema.name(),
              " cannot batch a list of tensors");

  const size_t count = samples_by_position.front().second.size();
  TORCH_CHECK(count > 0, "vmap of ", entry.schema.name(), " needs at least one sample");
  std::vector<std::vector<Tensor>> results(entry.schema.returns().size());
  for (size_t sample = 0; sample < count; ++sample) {
    Stack one = arguments;
    for (const auto& [position, samples] : samples_by_position) one[position] = samples[sample];
    entry.handle.callBoxed(one);
    for (size_t i = 0; i < results.size(); ++i) results[i].push_back(one[i].toTensor());
  }
  for (const std::vector<Tensor>& parts : results) {
    stack.emplace_back(at::functorch::makeBatched(at::stack(parts), 0, level));
  }
}

}  // namespace npu_emu

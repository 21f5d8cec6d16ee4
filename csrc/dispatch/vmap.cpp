#include "dispatch/vmap.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/ops/arange.h>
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

// For each result of the operator, the results of all samples at this vmap level, stacked.
std::vector<Tensor> stacked_results(const Entry& entry, const Stack& arguments, int64_t level) {
  const c10::impl::ExcludeDispatchKeyGuard below_vmap(c10::DispatchKey::FuncTorchBatched);
  std::vector<Stack> calls;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto* batch = batch_in(arguments[i]);
    if (batch == nullptr || batch->level() != level) {
      TORCH_CHECK(!entry.schema.is_mutable({c10::SchemaArgType::input, i}), "vmap of ",
                  entry.traits.rules.name, " cannot write many samples to one tensor");
      continue;
    }
    const std::vector<Tensor> samples = batch->value().unbind(batch->bdim());
    calls.resize(samples.size(), arguments);
    for (size_t sample = 0; sample < samples.size(); ++sample) calls[sample][i] = samples[sample];
  }
  TORCH_CHECK(!calls.empty(), "vmap of ", entry.schema.name(), " needs at least one sample");
  for (Stack& call : calls) entry.handle.callBoxed(call);

  std::vector<Tensor> results;
  for (size_t i = 0; i < entry.schema.returns().size(); ++i) {
    std::vector<Tensor> parts;
    parts.reserve(calls.size());
    for (const Stack& call : calls) parts.push_back(call[i].toTensor());
    results.push_back(at::stack(parts));
  }
  return results;
}

// A batched tensor that holds [i] in sample i.
Tensor sample_index(int64_t count, at::Device device, int64_t level) {
  const c10::impl::ExcludeDispatchKeyGuard below_transforms(
      c10::DispatchKeySet({c10::DispatchKey::FuncTorchDynamicLayerFrontMode,
                           c10::DispatchKey::FuncTorchDynamicLayerBackMode}));
  return at::functorch::makeBatched(at::arange(count, device).unsqueeze(1), 0, level);
}

}  // namespace

// `level` may differ from the running transform's level, which torch's headers do not expose.
// Selecting by a batched index works at any level, but wrapping the results as batched does not.
void run_per_sample(const Entry& entry, const c10::OperatorHandle& /*op*/,
                    c10::DispatchKeySet /*keys*/, Stack& stack) {
  const Stack arguments = torch::jit::pop(stack, entry.schema.arguments().size());
  const int64_t level = innermost_level(arguments);
  for (const Tensor& all : stacked_results(entry, arguments, level)) {
    stack.emplace_back(
        all.index_select(0, sample_index(all.size(0), all.device(), level)).squeeze(0));
  }
}

}  // namespace npu_emu

#include "dispatch/vmap.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>

#include "dispatch/boxed_tensors.h"

namespace npu_emu {
namespace {

// Visits each batched tensor in the value, which may be a list.
template <typename Visit>
void for_each_batch(const c10::IValue& value, const Visit& visit) {
  for_each_tensor(value, [&](const Tensor& tensor) {
    if (const auto* batch = at::functorch::maybeGetBatchedImpl(tensor)) visit(*batch);
  });
}

int64_t innermost_level(const Stack& arguments) {
  int64_t level = 0;
  for (const c10::IValue& argument : arguments)
    for_each_batch(argument, [&](const auto& batch) { level = std::max(level, batch.level()); });
  return level;
}

Tensor sample_of(const Tensor& tensor, int64_t level, int64_t sample) {
  const auto* batch = at::functorch::maybeGetBatchedImpl(tensor);
  if (batch == nullptr || batch->level() != level) return tensor;
  return batch->value().select(batch->bdim(), sample);
}

// For each result of the operator, the results of all samples at this vmap level, stacked.
std::vector<Tensor> stacked_results(const Entry& entry, const Stack& arguments, int64_t level) {
  const c10::impl::ExcludeDispatchKeyGuard below_vmap(c10::DispatchKey::FuncTorchBatched);
  std::vector<Stack> calls;
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::optional<int64_t> count;
    for_each_batch(arguments[i], [&](const auto& batch) {
      if (batch.level() == level) count = batch.value().size(batch.bdim());
    });
    if (!count) {
      TORCH_CHECK(!entry.schema.is_mutable({c10::SchemaArgType::input, i}), "vmap of ",
                  entry.traits.rules.name, " cannot write many samples to one tensor");
      continue;
    }
    calls.resize(*count, arguments);
    for (int64_t sample = 0; sample < *count; ++sample)
      replace_tensors(calls[sample][i],
                      [&](const Tensor& all) { return sample_of(all, level, sample); });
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

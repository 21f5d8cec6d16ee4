#include "device/hccl/backend.h"

#include <ATen/ops/scalar_tensor.h>
#include <c10/util/accumulate.h>
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>

namespace npu_emu::device::hccl {
namespace {

// Work that is already done. It holds the npu tensors, for DDP and for whoever asks for the result.
struct Finished : c10d::Work {
  explicit Finished(Tensors results) : results(std::move(results)) { finish(); }

  Tensors result() override { return results; }

  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    auto future = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
    future->markCompleted(results);
    return future;
  }

  Tensors results;
};

struct Several : Finished {
  explicit Several(std::vector<hccl::Work> works) : Finished({}), works(std::move(works)) {}

  bool isCompleted() override {
    return std::all_of(works.begin(), works.end(),
                       [](const hccl::Work& work) { return work->isCompleted(); });
  }

  bool wait(std::chrono::milliseconds timeout) override {
    return std::all_of(works.begin(), works.end(),
                       [&](const hccl::Work& work) { return work->wait(timeout); });
  }

  std::vector<hccl::Work> works;
};

Counts sizes_of(const Tensors& parts) {
  Counts sizes;
  for (const Tensor& part : parts) sizes.push_back(part.numel());
  return sizes;
}

Collective reducing(Collective collective, const ReduceOp& reduction) {
  collective.reduction = reduction.op_;
  if (reduction.op_ == ReduceOp::PREMUL_SUM && reduction.supplement_) {
    const auto& given = static_cast<const c10d::NCCLPreMulSumSupplement&>(*reduction.supplement_);
    collective.factor = given.tensor_factor.defined()
                            ? given.tensor_factor
                            : at::scalar_tensor(given.double_factor, at::kDouble);
  }
  return collective;
}

Collective with_root(Collective collective, int64_t root) {
  collective.root = root;
  return collective;
}

// One collective for each position in a call's list of tensors.
std::vector<Collective> batch_of(size_t count, c10::function_ref<Collective(size_t)> describe) {
  std::vector<Collective> batch;
  batch.reserve(count);
  for (size_t i = 0; i < count; ++i) batch.push_back(describe(i));
  return batch;
}

}  // namespace

Backend::Backend(const Gloo& gloo, std::string name)
    : c10d::Backend(gloo->getRank(), gloo->getSize()),
      group_(std::make_shared<Group>(gloo)),
      name_(std::move(name)) {
  // DDP warns if it cannot time a device. So the device gets the CPU's timer.
  if (!c10d::TimerRegistry()->Has(at::kPrivateUse1)) {
    c10d::TimerRegistry()->Register(at::kPrivateUse1, [](at::Device /*card*/) {
      return c10d::TimerRegistry()->Create(at::kCPU, at::Device(at::kCPU));
    });
  }
}

c10::intrusive_ptr<Backend::Options> Backend::getBackendOptions() {
  return group_->gloo()->getBackendOptions();
}

void Backend::setTimeout(std::chrono::milliseconds timeout) {
  group_->gloo()->setTimeout(timeout);
}

void Backend::setSequenceNumberForGroup() {
  group_->gloo()->setSequenceNumberForGroup();
}

uint64_t Backend::getSequenceNumberForGroup() {
  return group_->gloo()->getSequenceNumberForGroup();
}

Counts Backend::for_all(const Tensor& tensor) const {
  Counts counts(size_, tensor.numel());
  return counts;
}

Counts Backend::for_one(int64_t rank, const Tensor& tensor) const {
  Counts counts(size_);
  if (0 <= rank && rank < size_) counts[rank] = tensor.numel();
  return counts;
}

// Without `rows`, the parts are equal.
Counts Backend::in_parts(const Tensor& whole, const Counts& rows) const {
  Counts counts = rows.empty() ? Counts(size_, whole.numel() / size_) : rows;
  if (!rows.empty() && whole.dim() > 0) {
    for (int64_t& count : counts) count *= c10::multiply_integers(whole.sizes().slice(1));
  }
  return counts;
}

Collective Backend::in_place(Pattern pattern, const Tensor& tensor) const {
  return {pattern, {tensor}, {tensor}, for_all(tensor), for_all(tensor)};
}

Work Backend::run(std::vector<Collective> batch) {
  Tensors results;
  for (Collective& collective : batch) {
    collective.calls_in_batch = std::ssize(batch);
    results.insert(results.end(), collective.outputs.begin(), collective.outputs.end());
  }
  group_->run(batch);
  return c10::make_intrusive<Finished>(std::move(results));
}

Work Backend::start(const Collective& collective, int tag) {
  Work transfer = group_->start(collective, tag);
  if (coalesced_) coalesced_->push_back(transfer);
  return transfer;
}

void Backend::shutdown() {
  group_->report_unawaited();
}

void Backend::startCoalescing() {
  coalesced_.emplace();
}

Work Backend::endCoalescing() {
  return c10::make_intrusive<Several>(
      std::exchange(coalesced_, std::nullopt).value_or(std::vector<Work>()));
}

Work Backend::barrier(const c10d::BarrierOptions& options) {
  group_->run({{Pattern::kBarrier, {}, {}, Counts(size_), Counts(size_)}}, options.timeout);
  return run({});
}

Work Backend::broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) {
  return run({with_root(in_place(Pattern::kBroadcast, tensors.at(0)), options.rootRank)});
}

Work Backend::allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) {
  return run(batch_of(tensors.size(), [&](size_t i) {
    return reducing(in_place(Pattern::kAllReduce, tensors[i]), options.reduceOp);
  }));
}

Work Backend::allreduce_coalesced(Tensors& tensors,
                                  const c10d::AllreduceCoalescedOptions& options) {
  return allreduce(tensors, options);
}

Work Backend::reduce(Tensors& tensors, const c10d::ReduceOptions& options) {
  return run({with_root(reducing(in_place(Pattern::kReduce, tensors.at(0)), options.reduceOp),
                        options.rootRank)});
}

Work Backend::allgather(std::vector<Tensors>& outputs, Tensors& inputs,
                        const c10d::AllgatherOptions& /*options*/) {
  return run(batch_of(inputs.size(), [&](size_t i) -> Collective {
    const Tensors& parts = outputs.at(i);
    return {Pattern::kAllGather, {inputs[i]}, parts, for_all(inputs[i]), sizes_of(parts)};
  }));
}

// Unlike in allgather, `outputs` has a list for each rank, not for each input.
Work Backend::allgather_coalesced(std::vector<Tensors>& outputs, Tensors& inputs,
                                  const c10d::AllgatherOptions& options) {
  std::vector<Tensors> by_input(inputs.size());
  for (const Tensors& of_rank : outputs) {
    for (size_t i = 0; i < std::min(of_rank.size(), inputs.size()); ++i)
      by_input[i].push_back(of_rank[i]);
  }
  return allgather(by_input, inputs, options);
}

Work Backend::_allgather_base(Tensor& output, Tensor& input,
                              const c10d::AllgatherOptions& options) {
  Tensors outputs{output};
  Tensors inputs{input};
  return allgather_into_tensor_coalesced(outputs, inputs, options);
}

Work Backend::allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::AllgatherOptions& /*options*/) {
  return run(batch_of(inputs.size(), [&](size_t i) -> Collective {
    const Counts parts = for_all(inputs[i]);
    return {Pattern::kAllGather, {inputs[i]}, {outputs.at(i)}, parts, parts};
  }));
}

Work Backend::reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                             const c10d::ReduceScatterOptions& options) {
  return run({reducing({Pattern::kReduceScatter,
                        inputs.at(0),
                        {outputs.at(0)},
                        sizes_of(inputs[0]),
                        for_all(outputs[0])},
                       options.reduceOp)});
}

Work Backend::_reduce_scatter_base(Tensor& output, Tensor& input,
                                   const c10d::ReduceScatterOptions& options) {
  Tensors outputs{output};
  Tensors inputs{input};
  return reduce_scatter_tensor_coalesced(outputs, inputs, options);
}

Work Backend::reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                              const c10d::ReduceScatterOptions& options) {
  return run(batch_of(inputs.size(), [&](size_t i) {
    const Counts parts = for_all(outputs.at(i));
    return reducing({Pattern::kReduceScatter, {inputs[i]}, {outputs[i]}, parts, parts},
                    options.reduceOp);
  }));
}

Work Backend::gather(std::vector<Tensors>& outputs, Tensors& inputs,
                     const c10d::GatherOptions& options) {
  const Tensors parts = outputs.empty() ? Tensors() : outputs[0];
  const Counts taken = parts.empty() ? Counts(size_) : sizes_of(parts);
  return run({with_root(
      {Pattern::kGather, {inputs.at(0)}, parts, for_one(options.rootRank, inputs[0]), taken},
      options.rootRank)});
}

Work Backend::scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                      const c10d::ScatterOptions& options) {
  const Tensors parts = inputs.empty() ? Tensors() : inputs[0];
  const Counts given = parts.empty() ? Counts(size_) : sizes_of(parts);
  return run({with_root(
      {Pattern::kScatter, parts, {outputs.at(0)}, given, for_one(options.rootRank, outputs[0])},
      options.rootRank)});
}

Work Backend::alltoall_base(Tensor& output, Tensor& input, Counts& output_rows, Counts& input_rows,
                            const c10d::AllToAllOptions& /*options*/) {
  return run({{Pattern::kAllToAll,
               {input},
               {output},
               in_parts(input, input_rows),
               in_parts(output, output_rows)}});
}

Work Backend::alltoall(Tensors& outputs, Tensors& inputs,
                       const c10d::AllToAllOptions& /*options*/) {
  return run({{Pattern::kAllToAll, inputs, outputs, sizes_of(inputs), sizes_of(outputs)}});
}

Work Backend::send(Tensors& tensors, int target, int tag) {
  return start(
      with_root({Pattern::kSend, {tensors.at(0)}, {}, for_one(target, tensors[0])}, target), tag);
}

Work Backend::recv(Tensors& tensors, int source, int tag) {
  return start(
      with_root({Pattern::kRecv, {}, {tensors.at(0)}, {}, for_one(source, tensors[0])}, source),
      tag);
}

Work Backend::recvAnysource(Tensors& /*tensors*/, int /*tag*/) {
  raise_on_every_product("HCCL recv", Reason::plain("HCCL recv: it needs a source.", "Pass src."));
}

}  // namespace npu_emu::device::hccl

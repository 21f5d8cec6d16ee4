// torch.distributed's backend for npu tensors. Each method only describes its call as a Collective.
#pragma once

#include "device/hccl/group.h"

namespace npu_emu::device::hccl {

class C10_EXPORT Backend : public c10d::Backend {
 public:
  Backend(const Gloo& gloo, std::string name);

  // The same on every rank of the group.
  const std::string& name() const { return name_; }

  const std::string getBackendName() const override { return "hccl"; }
  c10::intrusive_ptr<Options> getBackendOptions() override;
  void setTimeout(std::chrono::milliseconds timeout) override;
  void setSequenceNumberForGroup() override;
  uint64_t getSequenceNumberForGroup() override;

  void shutdown() override;
  void startCoalescing() override;
  Work endCoalescing() override;

  Work barrier(const c10d::BarrierOptions& options) override;
  Work broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override;
  Work allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override;
  Work allreduce_coalesced(Tensors& tensors,
                           const c10d::AllreduceCoalescedOptions& options) override;
  Work reduce(Tensors& tensors, const c10d::ReduceOptions& options) override;
  Work allgather(std::vector<Tensors>& outputs, Tensors& inputs,
                 const c10d::AllgatherOptions& options) override;
  Work allgather_coalesced(std::vector<Tensors>& outputs, Tensors& inputs,
                           const c10d::AllgatherOptions& options) override;
  Work _allgather_base(Tensor& output, Tensor& input,
                       const c10d::AllgatherOptions& options) override;
  Work allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                       const c10d::AllgatherOptions& options) override;
  Work reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                      const c10d::ReduceScatterOptions& options) override;
  Work _reduce_scatter_base(Tensor& output, Tensor& input,
                            const c10d::ReduceScatterOptions& options) override;
  Work reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                       const c10d::ReduceScatterOptions& options) override;
  Work gather(std::vector<Tensors>& outputs, Tensors& inputs,
              const c10d::GatherOptions& options) override;
  Work scatter(Tensors& outputs, std::vector<Tensors>& inputs,
               const c10d::ScatterOptions& options) override;
  Work alltoall_base(Tensor& output, Tensor& input, Counts& output_rows, Counts& input_rows,
                     const c10d::AllToAllOptions& options) override;
  Work alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) override;
  Work send(Tensors& tensors, int target, int tag) override;
  Work recv(Tensors& tensors, int source, int tag) override;
  Work recvAnysource(Tensors& tensors, int tag) override;

 private:
  Counts for_all(const Tensor& tensor) const;
  Counts for_one(int64_t rank, const Tensor& tensor) const;
  Counts in_parts(const Tensor& whole, const Counts& rows = {}) const;
  Collective in_place(Pattern pattern, const Tensor& tensor) const;
  Work run(std::vector<Collective> batch);
  Work start(const Collective& collective, int tag);

  std::shared_ptr<Group> group_;
  std::string name_;
  std::optional<std::vector<Work>> coalesced_;  // the sends and recvs since startCoalescing
};

}  // namespace npu_emu::device::hccl

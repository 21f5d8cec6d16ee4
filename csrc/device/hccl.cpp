// A collective is done when its call returns. Only send and recv are asynchronous.
#include "device/hccl.h"

#include <ATen/ops/cat.h>
#include <c10/util/env.h>
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>

#include "device/bridge/bridge.h"
#include "device/bridge/crossing.h"
#include "device/graph.h"
#include "device/runtime/cards.h"

namespace npu_emu::device {
namespace {

using c10d::ReduceOp;
using Tensors = std::vector<Tensor>;
using Work = c10::intrusive_ptr<c10d::Work>;

constexpr Dtypes kReducible = kFloats | kI8 | kI32 | kI64 | Dtypes{Dtype::Short};

// In the order of ReduceOp.
constexpr std::array kReductionNames{"SUM",  "AVG", "PRODUCT", "MIN",       "MAX",
                                     "BAND", "BOR", "BXOR",    "PREMUL_SUM"};

// Which rank of a group uses which card. A real group needs a card for each rank.
class Seats {
 public:
  Seats(c10::intrusive_ptr<c10d::Store> store, int rank)
      : store_(std::move(store)), rank_(std::to_string(rank)) {}

  void take(c10::DeviceIndex card) {
    if (last_card_.exchange(card) == card) return;
    // torchrun's nodes stand for machines of their own.
    const std::string node = c10::utils::get_env("GROUP_RANK").value_or("0");
    const std::string key = c10::str("npu_emu/", node, "/", number_in_machine(card));
    if (store_->compareSet(key, std::string(), rank_) == rank_) return;
    ActiveRecorders().record(
        {Kind::kSharedCard, "HCCL",
         Reason::plain(
             "Two ranks of a group use one card, where HCCL expects a card for each.",
             "Call torch.npu.set_device(local_rank) in each rank, before it makes tensors.")});
  }

 private:
  c10::intrusive_ptr<c10d::Store> store_;
  std::string rank_;
  std::atomic<c10::DeviceIndex> last_card_{-1};
};

// One call: its checks, and then its way to the host.
class Collective {
 public:
  Collective(Seats& seats, const char* name, const Tensors& tensors,
             std::optional<ReduceOp> reduction = {}, Dtypes more = {}) {
    Rules rules;
    rules.name = std::string("HCCL ") + name;
    rules.accept(kEveryProduct, {});
    Call call(rules, /*only_forwards=*/false);
    for (const Tensor& tensor : tensors) {
      call.limit(kEveryProduct, tensor.is_privateuseone(), "tensors must be on the npu, not on ",
                 tensor.device(), Fix{"Move the tensor with .npu() first."});
      call.limit(kEveryProduct, tensor.is_contiguous(), "tensors must be contiguous",
                 Fix{"Pass tensor.contiguous()."});
    }
    if (!tensors.empty()) seats.take(tensors.front().device().index());
    if (reduction && reduction->op_ > ReduceOp::MAX) {
      call.limit(kEveryProduct, false, "Cannot use ReduceOp.", kReductionNames.at(reduction->op_),
                 " with HCCL", Fix{"Gather the tensors, and reduce them on each rank."});
    }
    call.emulate_only_if(kEveryProduct, !is_capturing(), rules.name,
                         " inside an NPUGraph is not emulated");
    call.can_run_anyway();
    if (reduction) {
      const Dtype dtype = tensors.front().scalar_type();
      if (!(kReducible | more).contains(dtype)) {
        call.refuse(kEveryProduct,
                    Reason::plain(c10::str(rules.name, ": Unsupported data type at::k",
                                           c10::toString(dtype), "."),
                                  "Cast the tensor before it is reduced, as with .float()."));
      }
    }
    call.conclude();
  }

  Tensor values(const Tensor& tensor) {
    return crossing_.to_host(tensor).as_strided({tensor.numel()}, {1});
  }
  Tensor bytes(const Tensor& tensor) { return values(tensor).view(at::kByte); }

  Tensors bytes(const Tensors& tensors) {
    Tensors all;
    for (const Tensor& tensor : tensors) all.push_back(bytes(tensor));
    return all;
  }

 private:
  c10::impl::ExcludeDispatchKeyGuard guard_ = below_autograd();
  Crossing crossing_;
};

// It holds the npu tensors, for DDP and for whoever asks for the result.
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

Work finished(Tensors results) {
  return c10::make_intrusive<Finished>(std::move(results));
}

Tensors joined(Tensors first, const Tensors& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<int64_t> lengths_of(const Tensors& parts) {
  std::vector<int64_t> lengths;
  for (const Tensor& part : parts) lengths.push_back(part.numel());
  return lengths;
}

class Hccl : public c10d::Backend {
 public:
  Hccl(c10::intrusive_ptr<c10d::Backend> gloo, c10::intrusive_ptr<c10d::Store> store)
      : Backend(gloo->getRank(), gloo->getSize()),
        gloo_(std::move(gloo)),
        seats_(std::move(store), rank_) {}

  const std::string getBackendName() const override { return "hccl"; }
  c10::intrusive_ptr<Options> getBackendOptions() override { return gloo_->getBackendOptions(); }
  void setTimeout(std::chrono::milliseconds timeout) override { gloo_->setTimeout(timeout); }
  void setSequenceNumberForGroup() override { gloo_->setSequenceNumberForGroup(); }
  uint64_t getSequenceNumberForGroup() override { return gloo_->getSequenceNumberForGroup(); }

  Work barrier(const c10d::BarrierOptions& options) override {
    c10d::BarrierOptions on_host;
    on_host.timeout = options.timeout;
    gloo_->barrier(on_host)->wait();
    return finished({});
  }

  Work broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    Collective call(seats_, "broadcast", tensors);
    spread(call.bytes(tensors.at(0)), options.rootRank);
    return finished(tensors);
  }

  Work allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    Collective call(seats_, "allreduce", tensors, options.reduceOp, kU8 | kBool);
    for (const Tensor& tensor : tensors) reduce_everywhere(call.values(tensor), options.reduceOp);
    return finished(tensors);
  }

  Work allreduce_coalesced(Tensors& tensors,
                           const c10d::AllreduceCoalescedOptions& options) override {
    return allreduce(tensors, options);
  }

  Work reduce(Tensors& tensors, const c10d::ReduceOptions& options) override {
    Collective call(seats_, "reduce", tensors, options.reduceOp, kU8 | kBool);
    const Tensor values = call.values(tensors.at(0));
    reduce_everywhere(rank_ == options.rootRank ? values : values.clone(), options.reduceOp);
    return finished(tensors);
  }

  Work allgather(std::vector<Tensors>& outputs, Tensors& inputs,
                 const c10d::AllgatherOptions& /*options*/) override {
    Collective call(seats_, "allgather", joined(inputs, outputs.at(0)));
    gather_everywhere(call.bytes(outputs[0]), call.bytes(inputs.at(0)));
    return finished(outputs[0]);
  }

  Work _allgather_base(Tensor& output, Tensor& input,
                       const c10d::AllgatherOptions& /*options*/) override {
    Collective call(seats_, "allgather", {input, output});
    check_whole(output, input);
    gather_everywhere(call.bytes(output).tensor_split(size_), call.bytes(input));
    return finished({output});
  }

  Work allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                       const c10d::AllgatherOptions& options) override {
    for (size_t i = 0; i < inputs.size(); ++i) _allgather_base(outputs.at(i), inputs[i], options);
    return finished(outputs);
  }

  Work reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                      const c10d::ReduceScatterOptions& options) override {
    Collective call(seats_, "reduce_scatter", joined(outputs, inputs.at(0)), options.reduceOp);
    Tensors parts;
    for (const Tensor& input : inputs[0]) parts.push_back(call.values(input));
    check_parts(parts, outputs.at(0).numel());
    const Tensor all = at::cat(parts);
    reduce_everywhere(all, options.reduceOp);
    call.values(outputs[0]).copy_(all.split_with_sizes(lengths_of(parts))[rank_]);
    return finished(outputs);
  }

  Work _reduce_scatter_base(Tensor& output, Tensor& input,
                            const c10d::ReduceScatterOptions& options) override {
    Collective call(seats_, "reduce_scatter", {input, output}, options.reduceOp);
    check_whole(input, output);
    const Tensor all = call.values(input).clone();
    reduce_everywhere(all, options.reduceOp);
    call.values(output).copy_(all.tensor_split(size_)[rank_]);
    return finished({output});
  }

  Work reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                       const c10d::ReduceScatterOptions& options) override {
    for (size_t i = 0; i < inputs.size(); ++i)
      _reduce_scatter_base(outputs.at(i), inputs[i], options);
    return finished(outputs);
  }

  Work gather(std::vector<Tensors>& outputs, Tensors& inputs,
              const c10d::GatherOptions& options) override {
    const Tensors results = outputs.empty() ? Tensors() : outputs[0];
    Collective call(seats_, "gather", joined(inputs, results));
    std::vector<Tensors> parts(results.empty() ? 0 : 1, call.bytes(results));
    Tensors own = call.bytes(inputs);
    gloo_->gather(parts, own, options)->wait();
    return finished(results);
  }

  Work scatter(Tensors& outputs, std::vector<Tensors>& inputs,
               const c10d::ScatterOptions& options) override {
    const Tensors given = inputs.empty() ? Tensors() : inputs[0];
    Collective call(seats_, "scatter", joined(outputs, given));
    std::vector<Tensors> parts(given.empty() ? 0 : 1, call.bytes(given));
    Tensors own = call.bytes(outputs);
    gloo_->scatter(own, parts, options)->wait();
    return finished(outputs);
  }

  Work alltoall_base(Tensor& output, Tensor& input, std::vector<int64_t>& output_sizes,
                     std::vector<int64_t>& input_sizes,
                     const c10d::AllToAllOptions& options) override {
    Collective call(seats_, "alltoall", {input, output});
    const auto rows_of_bytes = [&](const Tensor& tensor) {
      return call.bytes(tensor).view(
          {tensor.size(0),
           c10::multiply_integers(tensor.sizes().slice(1)) * tensor.element_size()});
    };
    Tensor received = rows_of_bytes(output);
    Tensor sent = rows_of_bytes(input);
    gloo_->alltoall_base(received, sent, output_sizes, input_sizes, options)->wait();
    return finished({output});
  }

  Work alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) override {
    Collective call(seats_, "alltoall", joined(inputs, outputs));
    const Tensors targets = call.bytes(outputs);
    std::vector<int64_t> output_sizes = lengths_of(targets);
    std::vector<int64_t> input_sizes = lengths_of(call.bytes(inputs));
    Tensor received = at::cat(targets);
    const Tensors parts = received.split_with_sizes(output_sizes);  // gloo empties the sizes
    Tensor sent = at::cat(call.bytes(inputs));
    gloo_->alltoall_base(received, sent, output_sizes, input_sizes, options)->wait();
    for (size_t i = 0; i < parts.size(); ++i) targets[i].copy_(parts[i]);
    return finished(outputs);
  }

  Work send(Tensors& tensors, int target, int tag) override {
    Tensors bytes = Collective(seats_, "send", tensors).bytes(tensors);
    return gloo_->send(bytes, target, tag);
  }

  Work recv(Tensors& tensors, int source, int tag) override {
    Tensors bytes = Collective(seats_, "recv", tensors).bytes(tensors);
    return gloo_->recv(bytes, source, tag);
  }

  Work recvAnysource(Tensors& /*tensors*/, int /*tag*/) override {
    TORCH_CHECK(false, "HCCL recv: it needs a source, so pass src");
  }

 private:
  void check_whole(const Tensor& whole, const Tensor& part) const {
    TORCH_CHECK(whole.dtype() == part.dtype() && whole.numel() == size_ * part.numel(),
                "HCCL: a tensor of shape ", whole.sizes(),
                " must have the dtype of the one of shape ", part.sizes(), ", and ", size_,
                " times its size");
  }

  void check_parts(const Tensors& parts, int64_t own_size) const {
    TORCH_CHECK(static_cast<int>(parts.size()) == size_ && parts[rank_].numel() == own_size,
                "HCCL: the list must have a tensor for each of the ", size_,
                " ranks, and this rank's must have the size of its own");
  }

  void spread(const Tensor& bytes, int64_t root) {
    Tensors tensors{bytes};
    c10d::BroadcastOptions options;
    options.rootRank = root;
    gloo_->broadcast(tensors, options)->wait();
  }

  // The parts may differ in size.
  void gather_everywhere(const Tensors& parts, const Tensor& own) {
    check_parts(parts, own.numel());
    if (parts[rank_].const_data_ptr() != own.const_data_ptr()) parts[rank_].copy_(own);
    for (int rank = 0; rank < size_; ++rank) spread(parts[rank], rank);
  }

  // gloo has no int16, would let bools count past 1, and does not average.
  void reduce_everywhere(const Tensor& values, const ReduceOp& reduction) {
    const bool is_widened = values.scalar_type() == at::kShort || values.scalar_type() == at::kBool;
    Tensors tensors{is_widened ? values.to(at::kInt) : values};
    c10d::AllreduceOptions options;
    options.reduceOp = reduction == ReduceOp::AVG ? ReduceOp(ReduceOp::SUM) : reduction;
    gloo_->allreduce(tensors, options)->wait();
    if (reduction == ReduceOp::AVG) {
      tensors[0].div_(size_, values.is_floating_point() ? std::nullopt
                                                        : std::optional<std::string_view>("trunc"));
    }
    if (is_widened) values.copy_(tensors[0]);
  }

  c10::intrusive_ptr<c10d::Backend> gloo_;
  Seats seats_;
};

}  // namespace

c10::intrusive_ptr<c10d::Backend> hccl_over(c10::intrusive_ptr<c10d::Backend> gloo,
                                            c10::intrusive_ptr<c10d::Store> store) {
  // DDP warns if it cannot time a device. Ours keeps the host's time.
  if (!c10d::TimerRegistry()->Has(at::kPrivateUse1)) {
    c10d::TimerRegistry()->Register(at::kPrivateUse1, [](at::Device /*card*/) {
      return c10d::TimerRegistry()->Create(at::kCPU, at::Device(at::kCPU));
    });
  }
  return c10::make_intrusive<Hccl>(std::move(gloo), std::move(store));
}

}  // namespace npu_emu::device

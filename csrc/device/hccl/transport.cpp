#include "device/hccl/transport.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include <span>
#include <thread>

#include "device/bridge/bridge.h"
#include "device/shapes/skipping.h"
#include "device/shapes/uncomputed.h"

namespace npu_emu::device::hccl {
namespace {

// The elements of some npu tensors as one flat tensor on the host, in the order of their indices.
// It is the card's memory itself if there is one contiguous tensor.
class Flattened {
 public:
  Flattened(const Tensors& tensors, Dtype dtype) {
    Tensors flat;
    for (const Tensor& tensor : tensors) {
      const Tensor alias = aliases_.emplace_back(Crossing().to_host(tensor));
      flat.push_back(alias.contiguous().as_strided({alias.numel()}, {1}));
    }
    values = flat.size() == 1 ? flat[0] : flat.empty() ? at::empty({0}, dtype) : at::cat(flat);
  }

  void write_back() const {
    if (aliases_.size() == 1 && aliases_[0].is_contiguous()) return;
    int64_t start = 0;
    for (const Tensor& alias : aliases_) {
      alias.copy_(values.narrow(0, start, alias.numel()).view(alias.sizes()));
      start += alias.numel();
    }
  }

  Tensor values;

 private:
  Tensors aliases_;
};

Tensor bytes_of(const Tensor& values) {
  return values.view(at::kByte);
}

void broadcast_from(const Gloo& gloo, const Tensor& values, int64_t root) {
  Tensors tensors{bytes_of(values)};
  c10d::BroadcastOptions options;
  options.rootRank = root;
  gloo->broadcast(tensors, options)->wait();
}

// gloo has no uint64. Sums and products wrap as int64's do, and a flipped top bit keeps the order.
void reduce_unsigned(const Gloo& gloo, const Tensor& values, ReduceOp::RedOpType reduction) {
  const int64_t flip = reduction == ReduceOp::MIN || reduction == ReduceOp::MAX ? INT64_MIN : 0;
  Tensors tensors{values.view(at::kLong).bitwise_xor_(flip)};
  c10d::AllreduceOptions options;
  options.reduceOp = reduction == ReduceOp::AVG ? ReduceOp::SUM : reduction;
  gloo->allreduce(tensors, options)->wait();
  tensors[0].bitwise_xor_(flip);
  if (reduction != ReduceOp::AVG) return;
  for (uint64_t& sum : std::span(values.mutable_data_ptr<uint64_t>(), values.numel()))
    sum /= gloo->getSize();
}

// gloo has no int16, would let bools count past 1, and neither scales nor averages.
void reduce_everywhere(const Gloo& gloo, const Tensor& values, const Collective& collective) {
  const ReduceOp::RedOpType reduction = collective.reduction.value_or(ReduceOp::SUM);
  if (values.scalar_type() == at::kUInt64) return reduce_unsigned(gloo, values, reduction);
  if (reduction == ReduceOp::PREMUL_SUM) values.mul_(Crossing().to_host(collective.factor).item());
  const bool is_widened = values.scalar_type() == at::kShort || values.scalar_type() == at::kBool;
  const bool is_sum = reduction == ReduceOp::AVG || reduction == ReduceOp::PREMUL_SUM;
  Tensors tensors{is_widened ? values.to(at::kInt) : values};
  c10d::AllreduceOptions options;
  options.reduceOp = is_sum ? ReduceOp::SUM : reduction;
  gloo->allreduce(tensors, options)->wait();
  if (reduction == ReduceOp::AVG) {
    tensors[0].div_(gloo->getSize(), values.is_floating_point()
                                         ? std::nullopt
                                         : std::optional<std::string_view>("trunc"));
  }
  if (is_widened) values.copy_(tensors[0]);
}

void gather_everywhere(const Gloo& gloo, const Tensor& own, const Tensors& parts) {
  const Tensor& place = parts[gloo->getRank()];
  if (place.const_data_ptr() != own.const_data_ptr()) place.copy_(own);
  for (int rank = 0; rank < gloo->getSize(); ++rank) broadcast_from(gloo, parts[rank], rank);
}

void send_each_its_part(const Gloo& gloo, const Tensor& input, const Tensor& output,
                        const Collective& collective) {
  const auto in_bytes = [&](Counts counts) {
    for (int64_t& count : counts) count *= input.element_size();
    return counts;
  };
  Counts given = in_bytes(collective.gives);
  Counts taken = in_bytes(collective.takes);
  Tensor sent = bytes_of(input.clone());  // the output may overlap the input
  Tensor received = bytes_of(output);
  gloo->alltoall_base(received, sent, taken, given, {})->wait();
}

enum Part : uint8_t { kSendersCall, kReceiversCall, kData, kParts };

int tag_of(uint32_t number, Part part) {
  return static_cast<int>((number * kParts + part) & INT32_MAX);
}

}  // namespace

void carry(const Gloo& gloo, const Collective& collective) {
  if (collective.pattern == Pattern::kBarrier)
    return;  // to compare the calls, each rank has waited for all
  const auto guard = below_autograd();
  const Dtype dtype = collective.tensors().front().scalar_type();
  const Flattened output(collective.outputs, dtype);
  const Tensor input =
      collective.is_in_place() ? output.values : Flattened(collective.inputs, dtype).values;
  switch (collective.pattern) {
    case Pattern::kBroadcast:
      broadcast_from(gloo, input, collective.root.value_or(0));
      break;
    case Pattern::kAllReduce:
      reduce_everywhere(gloo, input, collective);
      break;
    case Pattern::kReduce:
      reduce_everywhere(gloo, collective.root == gloo->getRank() ? input : input.clone(),
                        collective);
      break;
    case Pattern::kAllGather:
      gather_everywhere(gloo, input, output.values.split_with_sizes(collective.takes));
      break;
    case Pattern::kReduceScatter: {
      const Tensor all = input.clone();
      reduce_everywhere(gloo, all, collective);
      output.values.copy_(all.split_with_sizes(collective.gives)[gloo->getRank()]);
      break;
    }
    default:
      send_each_its_part(gloo, input, output.values, collective);
  }
  output.write_back();
}

void mark_outputs(const Tensors& outputs, Values values) {
  if (!is_shapes_only()) return;
  for (const Tensor& output : outputs) {
    if (values == Values::kUncomputed) skip_write(output);
    values == Values::kComputed ? mark_computed(output) : mark_uncomputed(output);
  }
}

c10::intrusive_ptr<Transfer> Transfer::start(const Gloo& gloo, const Collective& collective,
                                             uint32_t number, bool is_refused) {
  auto transfer = c10::make_intrusive<Transfer>();
  transfer->name_ = collective.name();
  const Announcement own(collective, gloo->getRank(), gloo->getSize(), is_refused);
  // The thread gets fresh views, since freeing a tensor of the program's would need the GIL.
  Collective mine = collective;
  for (Tensors* side : {&mine.inputs, &mine.outputs}) {
    for (Tensor& tensor : *side) tensor = is_refused ? Tensor() : view_of(tensor.storage(), tensor);
  }
  std::thread([transfer, own, number,
               held = std::optional(std::pair(gloo, std::move(mine)))]() mutable {
    std::exception_ptr error;
    try {
      transfer->run(held->first, held->second, own, number);
    } catch (const std::exception& failure) {
      if (is_timeout(failure)) {
        transfer->mismatch_ = unanswered(transfer->name_);
      } else {
        error = std::current_exception();
      }
    }
    held.reset();  // before the program may go on, and exit
    transfer->finish(error);
  }).detach();
  return transfer;
}

void Transfer::run(const Gloo& gloo, const Collective& collective, const Announcement& own,
                   uint32_t number) {
  const bool sends = collective.pattern == Pattern::kSend;
  const int rank = gloo->getRank();
  const auto peer = static_cast<int>(collective.root.value_or(0));
  const Announcement other(gloo->getSize());
  Tensors told{own.numbers()};
  Tensors heard{other.numbers()};
  const auto telling =
      gloo->send(told, peer, tag_of(number, sends ? kSendersCall : kReceiversCall));
  gloo->recv(heard, peer, tag_of(number, sends ? kReceiversCall : kSendersCall))->wait();
  telling->wait();
  mismatch_ = sends ? own.mismatch(rank, other, peer) : other.mismatch(peer, own, rank);
  if (!mismatch_ && other.is_refused()) mismatch_ = refused_elsewhere(name_, peer);
  if (mismatch_ || own.is_refused()) return;
  shares_card_ = peer < rank && own.has_card_of(other);

  const Values values = std::max(own.values(), other.values());
  mark_outputs(collective.outputs, values);
  if (values == Values::kUncomputed) return;
  const Tensors tensors = collective.tensors();
  const Flattened flat(tensors, tensors.front().scalar_type());
  Tensors bytes{bytes_of(flat.values)};
  (sends ? gloo->send(bytes, peer, tag_of(number, kData))
         : gloo->recv(bytes, peer, tag_of(number, kData)))
      ->wait();
  if (!sends) flat.write_back();
}

bool Transfer::isCompleted() {
  return Work::isCompleted() && (!mismatch_ || wait(kNoTimeout));
}

void Transfer::report_if_unawaited(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const bool has_ended = cv_.wait_until(lock, deadline, [&] { return completed_; });
  const bool is_unanswered = !has_ended || exception_;
  lock.unlock();
  if (was_awaited_ || (!is_unanswered && !mismatch_)) return;
  ActiveRecorders().record(
      {Kind::kRefused, name_, is_unanswered ? unanswered(name_) : mismatch_.value()});
}

bool Transfer::wait(std::chrono::milliseconds timeout) {
  const bool has_ended = Work::wait(timeout);
  was_awaited_ = true;
  if (mismatch_) raise_on_every_product(name_, *mismatch_);
  if (std::exchange(shares_card_, false)) note_shared_card();
  return has_ended;
}

}  // namespace npu_emu::device::hccl

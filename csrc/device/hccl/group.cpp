#include "device/hccl/group.h"

#include "device/bridge/bridge.h"
#include "device/graphs/capture.h"
#include "device/graphs/pauses.h"
#include "device/hccl/rules.h"
#include "device/runtime/cards.h"
#include "device/runtime/streams.h"
#include "device/shapes/uncomputed.h"

namespace npu_emu::device::hccl {
namespace {

// The other ranks must learn of a refusal before it is raised, or they would wait forever.
std::exception_ptr refusal_of(const Collective& collective, int ranks) {
  try {
    judge(collective, ranks);
    if (is_any_paused()) {
      // This collective would overtake those of the paused replay, and be paired with the wrong
      // call on the other ranks.
      if (is_paused(current_stream(-1)))
        (collective.pattern == Pattern::kBarrier ? refuse_hang
                                                 : raise_cannot_queue)(collective.name());
      check_against_paused(collective.name(), /*makes_host_wait=*/false, collective.tensors(),
                           collective.outputs);
    }
    return nullptr;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

// A send or a recv in a graph. Waiting for it is a step too.
struct Recorded : c10d::Work {
  bool isCompleted() override { return true; }

  bool wait(std::chrono::milliseconds /*timeout*/) override {
    wait_for(latest);
    return true;
  }

  static void wait_for(const std::shared_ptr<hccl::Work>& transfer) {
    if (Capture* capture = Capture::current()) {
      capture->add([transfer](Stack& /*stack*/) { wait_for(transfer); }, {});
    } else if (*transfer) {
      std::exchange(*transfer, {})->wait();
    }
  }

  std::shared_ptr<hccl::Work> latest = std::make_shared<hccl::Work>();  // of the last replay
};

}  // namespace

// A capture does not communicate. Zeros stand for the result, since a later call may take it for
// indices.
void Group::record(const Collective& collective, std::function<void(const Collective&)> again) {
  judge(collective, gloo_->getSize());
  Capture& capture = *Capture::current();
  if (!collective.is_in_place()) {
    const auto guard = below_autograd();
    for (const Tensor& output : collective.outputs) {
      if (is_shapes_only() && is_large(output)) continue;
      capture.preserve(output);
      Crossing().to_host(output).zero_();
    }
  }
  Collective without_tensors = collective;
  without_tensors.inputs = without_tensors.outputs = {};
  without_tensors.factor = Tensor();
  const auto action = [call = std::move(without_tensors), again = std::move(again)](Stack& stack) {
    Collective filled = call;
    filled.inputs = stack[0].toTensorVector();
    filled.outputs = stack[1].toTensorVector();
    filled.factor = stack[2].toTensor();
    stack.clear();
    again(filled);
  };
  capture.add(action, {collective.inputs, collective.outputs, collective.factor},
              collective.outputs);
}

Values Group::agree(const Collective& collective, std::chrono::milliseconds timeout) {
  const std::exception_ptr refusal = refusal_of(collective, gloo_->getSize());
  const Announcement own(collective, gloo_->getRank(), gloo_->getSize(), refusal != nullptr);
  std::vector<Announcement> all;
  try {
    all = exchange(gloo_, own, timeout);
  } catch (const std::exception& error) {
    if (!refusal && is_timeout(error))
      raise_on_every_product(collective.name(), unanswered(collective.name()));
    if (!refusal) throw;
  }
  if (refusal) std::rethrow_exception(refusal);
  if (const auto mismatch = first_mismatch(all))
    raise_on_every_product(collective.name(), *mismatch);
  Values values = Values::kComputed;
  for (int rank = 0; rank < gloo_->getSize(); ++rank) {
    values = std::max(values, all[rank].values());
    if (all[rank].is_refused())
      raise_on_every_product(collective.name(), refused_elsewhere(collective.name(), rank));
    if (rank < gloo_->getRank() && own.has_card_of(all[rank]) && !has_told_of_card_.exchange(true))
      note_shared_card();
  }
  return values;
}

void Group::run(const std::vector<Collective>& batch, std::chrono::milliseconds timeout) {
  if (Capture::current() != nullptr) {
    for (const Collective& collective : batch) {
      if (collective.pattern == Pattern::kBarrier) refuse_waiting(collective.name());
      record(collective,
             [self = shared_from_this()](const Collective& call) { self->run({call}); });
    }
    return;
  }
  std::vector<Values> values;
  values.reserve(batch.size());
  for (const Collective& collective : batch) values.push_back(agree(collective, timeout));
  for (size_t i = 0; i < batch.size(); ++i) {
    if (values[i] != Values::kUncomputed) carry(gloo_, batch[i]);
    mark_outputs(batch[i].outputs, values[i]);
  }
}

void Group::report_unawaited() {
  std::unique_lock lock(mutex_);
  const auto transfers = std::exchange(transfers_, {});
  lock.unlock();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(5);
  for (const auto& transfer : transfers) transfer->report_if_unawaited(deadline);
}

Work Group::start(const Collective& collective, int tag) {
  if (Capture::current() != nullptr) {
    const auto work = c10::make_intrusive<Recorded>();
    record(collective, [self = shared_from_this(), latest = work->latest,
                        tag](const Collective& call) { *latest = self->start(call, tag); });
    return work;
  }
  const std::exception_ptr refusal = refusal_of(collective, gloo_->getSize());
  const int64_t peer = collective.root.value_or(0);
  const bool has_peer = 0 <= peer && peer < gloo_->getSize() && peer != gloo_->getRank();
  c10::intrusive_ptr<Transfer> transfer;
  if (has_peer) {
    constexpr uint32_t kRoomForEachTag = 1000003;
    const std::lock_guard lock(mutex_);
    const uint32_t number = tag * kRoomForEachTag + messages_[{collective.pattern, peer, tag}]++;
    transfer = Transfer::start(gloo_, collective, number, refusal != nullptr);
    std::erase_if(transfers_, [](const auto& earlier) { return earlier->is_settled(); });
    if (!refusal) transfers_.push_back(transfer);
  }
  if (refusal) std::rethrow_exception(refusal);
  if (!has_peer)
    raise_not_emulated(collective.name(), "A message from a rank to itself is not emulated.",
                       "Copy the tensor.");
  return transfer;
}

}  // namespace npu_emu::device::hccl

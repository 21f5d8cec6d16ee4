#include "device/hccl/agreement.h"

#include <ATen/ops/zeros.h>

#include "device/runtime/cards.h"
#include "device/shapes/uncomputed.h"

namespace npu_emu::device::hccl {
namespace {

constexpr int64_t kAbsent = -1;
constexpr const char* kMakeSameCall = "Make the same call on every rank, in the same order.";

Values values_of(const Collective& collective, int rank) {
  if (!is_shapes_only()) return Values::kComputed;
  const bool gives = collective.pattern != Pattern::kBroadcast || collective.root == rank;
  Values values = Values::kComputed;
  for (const Tensor& input : gives ? collective.inputs : Tensors()) {
    if (is_uncomputed(input))
      values = std::max(
          values, input.is_floating_point() ? Values::kUncomputed : Values::kUncomputedIndices);
  }
  const Tensors tensors = collective.tensors();
  return std::any_of(tensors.begin(), tensors.end(), is_large) ? Values::kUncomputed : values;
}

}  // namespace

Announcement::Announcement(int ranks) : numbers_(at::zeros({kCounts + 2 * ranks}, at::kLong)) {}

Announcement::Announcement(const Collective& collective, int rank, int ranks, bool is_refused)
    : Announcement(ranks) {
  const Tensors tensors = collective.tensors();
  const bool has_card = !tensors.empty() && tensors.front().is_privateuseone();
  auto* fields = numbers_.mutable_data_ptr<int64_t>();
  fields[kPattern] = static_cast<int64_t>(collective.pattern);
  fields[kReduction] = collective.reduction ? int64_t{*collective.reduction} : kAbsent;
  fields[kRoot] = collective.is_between_two() ? kAbsent : collective.root.value_or(kAbsent);
  fields[kDtype] = tensors.empty() ? kAbsent : static_cast<int64_t>(tensors.front().scalar_type());
  fields[kBatch] = collective.calls_in_batch;
  fields[kElements] = tensors.empty() ? 0 : tensors.front().numel();
  fields[kIsRefused] = is_refused ? 1 : 0;
  fields[kValues] = static_cast<int64_t>(values_of(collective, rank));
  fields[kNode] = this_node();
  fields[kCard] = has_card ? number_in_machine(tensors.front().device().index()) : kAbsent;
  for (int peer = 0; peer < ranks; ++peer) {
    if (peer < std::ssize(collective.gives)) fields[kCounts + 2 * peer] = collective.gives[peer];
    if (peer < std::ssize(collective.takes))
      fields[kCounts + 2 * peer + 1] = collective.takes[peer];
  }
}

bool Announcement::has_card_of(const Announcement& other) const {
  return field(kCard) != kAbsent && field(kCard) == other.field(kCard) &&
         field(kNode) == other.field(kNode);
}

// As in "reduce(SUM, 4 elements of float16, root 1)".
std::string Announcement::in_words() const {
  std::vector<std::string> parts;
  if (field(kReduction) != kAbsent)
    parts.emplace_back(name_of(static_cast<ReduceOp::RedOpType>(field(kReduction))));
  if (field(kDtype) != kAbsent)
    parts.push_back(
        c10::str(field(kElements), " elements of ", torch_name(static_cast<Dtype>(field(kDtype)))));
  if (field(kRoot) != kAbsent) parts.push_back(c10::str("root ", field(kRoot)));
  if (field(kBatch) > 1) parts.push_back(c10::str("in a batch of ", field(kBatch)));
  return c10::str(name_of(pattern()), "(", c10::Join(", ", parts), ")");
}

std::optional<Reason> Announcement::mismatch(int own, const Announcement& other, int peer) const {
  const auto differ = [&](const char* what, const std::string& more = {}) {
    const std::string message =
        c10::str("HCCL: the ranks' calls differ in their ", what, ". Rank ", own, " calls ",
                 in_words(), ", and rank ", peer, " calls ", other.in_words(), ".", more);
    return Reason{message, message, c10::str("calls that differ in their ", what), kMakeSameCall};
  };
  if (pattern() != Pattern::kSend && pattern() != other.pattern()) return differ("collective");
  constexpr std::array<std::pair<Field, const char*>, 4> kCompared{{{kReduction, "reduction"},
                                                                    {kRoot, "root"},
                                                                    {kDtype, "dtype"},
                                                                    {kBatch, "number of tensors"}}};
  for (const auto& [compared, what] : kCompared) {
    if (field(compared) != other.field(compared)) return differ(what);
  }
  if (gives(peer) == other.takes(own)) return std::nullopt;
  return differ("size", c10::str(" Rank ", own, " gives ", gives(peer), " elements where rank ",
                                 peer, " expects ", other.takes(own), "."));
}

std::vector<Announcement> exchange(const Gloo& gloo, const Announcement& own,
                                   std::chrono::milliseconds timeout) {
  if (gloo->getSize() == 1) return {own};
  std::vector<Announcement> all;
  std::vector<Tensors> received(1);
  for (int rank = 0; rank < gloo->getSize(); ++rank)
    received[0].push_back(all.emplace_back(gloo->getSize()).numbers());
  Tensors sent{own.numbers()};
  c10d::AllgatherOptions options;
  options.timeout = timeout;
  gloo->allgather(received, sent, options)->wait();
  return all;
}

std::optional<Reason> first_mismatch(const std::vector<Announcement>& all) {
  const auto ranks = static_cast<int>(all.size());
  // A rank's call must fit itself too, but a difference between two ranks tells more.
  for (int distance = 1; distance <= ranks; ++distance) {
    for (int own = 0; own < ranks; ++own) {
      const int peer = (own + distance) % ranks;
      if (auto reason = all[own].mismatch(own, all[peer], peer)) return reason;
    }
  }
  return std::nullopt;
}

Reason refused_elsewhere(const std::string& name, int rank) {
  const std::string message = c10::str(name, ": the call of rank ", rank, " was refused.");
  return {message, message, "another rank's call was refused", "See the error of that rank."};
}

// gloo has one class for all of its errors of transport.
bool is_timeout(const std::exception& error) {
  return std::string_view(error.what()).find("Timed out") != std::string_view::npos;
}

Reason unanswered(const std::string& name) {
  return Reason::plain(name + ": another rank did not make the matching call in time.",
                       kMakeSameCall);
}

void note_shared_card() {
  ActiveRecorders().record(
      {Kind::kSharedCard, "HCCL",
       Reason::plain(
           "Two ranks of a group use one card, where HCCL expects a card for each.",
           "Call torch.npu.set_device(local_rank) in each rank, before it makes tensors.")});
}

}  // namespace npu_emu::device::hccl

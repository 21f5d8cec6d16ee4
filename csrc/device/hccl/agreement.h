// Ranks compare their calls before any data moves. Calls that differ would hang a card, or give
// wrong numbers.
#pragma once

#include "device/hccl/collective.h"

namespace npu_emu::device::hccl {

// What a rank gives, under --shapes-only. The highest of the ranks' values applies to all.
enum class Values : uint8_t {
  kComputed,
  kUncomputedIndices,  // small integers, such as counts, which the program's path may rest on
  kUncomputed,         // no data is sent
};

// One rank's call, as the others learn of it.
class Announcement {
 public:
  // An empty announcement, to receive another rank's into.
  explicit Announcement(int ranks);

  Announcement(const Collective& collective, int rank, int ranks, bool is_refused);

  // The tensor that is sent. It has the same size for every call of a group.
  const Tensor& numbers() const { return numbers_; }

  bool is_refused() const { return field(kIsRefused) != 0; }
  Values values() const { return static_cast<Values>(field(kValues)); }
  bool has_card_of(const Announcement& other) const;

  // Nothing, if this call of rank `own` fits the call of rank `peer`.
  std::optional<Reason> mismatch(int own, const Announcement& other, int peer) const;

 private:
  enum Field : uint8_t {
    kPattern,
    kReduction,
    kRoot,
    kDtype,
    kBatch,
    kElements,
    kIsRefused,
    kValues,
    kNode,
    kCard,
    kCounts
  };

  int64_t field(size_t position) const { return numbers_.const_data_ptr<int64_t>()[position]; }
  int64_t gives(int rank) const { return field(kCounts + 2 * rank); }
  int64_t takes(int rank) const { return field(kCounts + 2 * rank + 1); }
  Pattern pattern() const { return static_cast<Pattern>(field(kPattern)); }
  std::string in_words() const;

  Tensor numbers_;
};

std::vector<Announcement> exchange(const Gloo& gloo, const Announcement& own,
                                   std::chrono::milliseconds timeout);

// The first difference between any two calls. Every rank finds the same one.
std::optional<Reason> first_mismatch(const std::vector<Announcement>& all);

// The reason for the ranks whose own call was not refused.
Reason refused_elsewhere(const std::string& name, int rank);

// For a call that no matching call answered before the group's timeout.
bool is_timeout(const std::exception& error);
Reason unanswered(const std::string& name);

void note_shared_card();

}  // namespace npu_emu::device::hccl

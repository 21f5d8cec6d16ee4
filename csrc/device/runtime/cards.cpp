#include "device/runtime/cards.h"

#include <c10/util/env.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <sstream>
#include <utility>

#include "judge/active_recorders.h"

namespace npu_emu::device {
namespace {

using c10::DeviceIndex;

constexpr int kUnsettled = -1;

std::optional<int> installed;
std::atomic<int> settled_count{kUnsettled};
std::atomic<bool> was_used{false};
bool is_bad_fork = false;
thread_local DeviceIndex this_threads_card = 0;

// A launcher may show each of its workers fewer cards than there are. A list that is not one of
// ascending numbers shows none.
std::optional<std::vector<int>> listed_cards() {
  std::optional<std::string> list = c10::utils::get_env("ASCEND_RT_VISIBLE_DEVICES");
  if (!list) return std::nullopt;
  std::replace(list->begin(), list->end(), ',', ' ');
  std::istringstream numbers(*list);
  std::vector<int> cards;
  for (int card = 0, previous = -1; numbers >> card; previous = card) {
    if (card <= previous) return std::vector<int>();
    cards.push_back(card);
  }
  return numbers.eof() ? cards : std::vector<int>();
}

int visible_cards() {
  const auto listed = listed_cards();
  if (!listed) return installed.value_or(kUsualCards);
  return std::min(static_cast<int>(listed->size()), installed.value_or(kMaxCards));
}

}  // namespace

void register_cards(std::optional<int> cards) {
  TORCH_CHECK_VALUE(cards.value_or(1) >= 1, "npu_emu: there must be at least one card");
  if (cards) installed = std::min(*cards, kMaxCards);
  pthread_atfork(nullptr, nullptr, [] { is_bad_fork = was_used; });
}

DeviceIndex card_count() {
  const int count = settled_count.load(std::memory_order_relaxed);
  return static_cast<DeviceIndex>(count == kUnsettled ? visible_cards() : count);
}

void settle_card_count() {
  if (settled_count.load(std::memory_order_relaxed) == kUnsettled) settled_count = visible_cards();
}

DeviceIndex checked_card(int card) {
  const int count = static_cast<unsigned char>(card_count());
  if (count == 0) {
    raise_on_every_product(
        "card",
        Reason::plain("NPU error: no card is visible. ASCEND_RT_VISIBLE_DEVICES must list cards in "
                      "ascending order, as 0,1 does",
                      "Sort the variable, or unset it."));
  }
  if (card < -1 || card >= count) {
    raise_on_every_product("card", Reason::plain(c10::str("NPU error: invalid device ordinal ",
                                                          card, "; there are ", count, " cards"),
                                                 "Use a card that exists, or pass --cards."));
  }
  return card == -1 ? this_threads_card : static_cast<DeviceIndex>(card);
}

int64_t this_node() {
  return std::strtoll(c10::utils::get_env("GROUP_RANK").value_or("0").c_str(), nullptr,
                      /*base=*/10);
}

int number_in_machine(DeviceIndex card) {
  const std::vector<int> listed = listed_cards().value_or(std::vector<int>());
  return static_cast<size_t>(card) < listed.size() ? listed[card] : card;
}

DeviceIndex current_card() {
  return this_threads_card;
}

void restore_card(DeviceIndex card) noexcept {
  this_threads_card = card;
}

DeviceIndex exchange_card(DeviceIndex card) {
  return std::exchange(this_threads_card, checked_card(card));
}

void note_use() {
  if (is_bad_fork) {
    raise_on_every_product(
        "fork",
        Reason::plain(
            "Cannot re-initialize NPU in forked subprocess. To use NPU with multiprocessing, you "
            "must use the 'spawn' start method",
            "Start the process with 'spawn', or keep npu tensors out of it."));
  }
  settle_card_count();
  was_used.store(true, std::memory_order_relaxed);
}

bool is_in_bad_fork() {
  return is_bad_fork;
}

}  // namespace npu_emu::device

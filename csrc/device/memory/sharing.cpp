#include "device/memory/sharing.h"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <span>

#include "device/runtime/cards.h"
#include "judge/mapped.h"

namespace npu_emu::device {

struct Share {
  static constexpr int64_t kFree = 0;
  static constexpr int64_t kBeingFreed = -1;

  std::atomic<int64_t> process;
  std::atomic<int64_t> node;
  std::atomic<int64_t> card;
  std::array<std::atomic<int64_t>, kProducts.size()> bytes;
};

struct ShareTable {
  std::span<Share> used() { return {shares.data(), static_cast<size_t>(length.load())}; }

  std::atomic<int64_t> start;   // in ticks of the steady clock
  std::atomic<int64_t> length;  // no share lies beyond it
  std::array<Share, 1024> shares;
};

namespace {

// A process that has ended has no pages, even before its parent has waited for it.
bool has_ended(int64_t process) {
  int64_t pages = 0;
  std::ifstream("/proc/" + std::to_string(process) + "/statm") >> pages;
  return pages == 0;
}

void free_share(Share& share, int64_t of_process) {
  if (!share.process.compare_exchange_strong(of_process, Share::kBeingFreed)) return;
  for (auto& bytes : share.bytes) bytes = 0;
  share.process = Share::kFree;
}

void free_if_ended(Share& share) {
  const int64_t process = share.process;
  if (process > Share::kFree && has_ended(process)) free_share(share, process);
}

}  // namespace

CardShare::CardShare(const std::string& folder, int card)
    : table_(mapped<ShareTable>(folder + "/cards", /*creates=*/true)) {
  int64_t unset = 0;
  table_->start.compare_exchange_strong(
      unset, std::chrono::steady_clock::now().time_since_epoch().count());
  // This process may have held a share before it called exec.
  for (Share& share : table_->used()) {
    if (share.process == getpid() && share.card == card) free_share(share, getpid());
  }
  for (Share& share : table_->shares) {
    free_if_ended(share);
    int64_t free = Share::kFree;
    if (!share.process.compare_exchange_strong(free, getpid())) continue;
    share.node = this_node();
    share.card = card;
    grow_to(table_->length, &share - table_->shares.data() + 1);
    own_ = &share;
    return;
  }
}

void CardShare::publish(const ProductBytes& own) {
  for (size_t i = 0; own_ != nullptr && i < own.size(); ++i)
    own_->bytes.at(i).store(own[i], std::memory_order_relaxed);
}

ProductBytes CardShare::of_others() const {
  ProductBytes others{};
  for (const Share& share : table_->used()) {
    if (own_ == nullptr || &share == own_ || share.card != own_->card || share.node != own_->node)
      continue;
    for (size_t i = 0; i < others.size(); ++i) others[i] += share.bytes.at(i);
  }
  return others;
}

void CardShare::forget_ended() const {
  for (Share& share : table_->used()) {
    if (own_ != nullptr && &share != own_ && share.card == own_->card) free_if_ended(share);
  }
}

std::chrono::steady_clock::time_point CardShare::start() const {
  return std::chrono::steady_clock::time_point(std::chrono::steady_clock::duration(table_->start));
}

}  // namespace npu_emu::device

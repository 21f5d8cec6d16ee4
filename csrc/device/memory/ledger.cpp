#include "device/memory/ledger.h"

#include <c10/util/StringUtil.h>
#include <unistd.h>

#include "device/runtime/cards.h"
#include "judge/mapped.h"

namespace npu_emu::device {

Ledger::Ledger(const std::string& folder, int card, std::chrono::steady_clock::time_point start)
    : file_(mapped<LedgerFile>(c10::str(folder, "/", getpid(), "-", card, ".ledger"),
                               /*creates=*/true)),
      start_(start) {
  *file_ = {.node = this_node(), .card = card, .milliseconds = 1, .points = 0, .products = {}};
}

// The spans of time since the last change get the level that this change left.
size_t Ledger::current_point() {
  const int64_t now = (std::chrono::steady_clock::now() - start_) / std::chrono::milliseconds(1);
  constexpr auto kPoints = static_cast<int64_t>(LedgerFile::kPoints);
  for (; now / file_->milliseconds >= kPoints; file_->milliseconds *= 2) {
    for (LedgerFile::OfProduct& product : file_->products) {
      auto& highest = product.highest;
      for (size_t i = 0; i < highest.size(); ++i)
        highest.at(i) =
            2 * i < highest.size() ? std::max(highest.at(2 * i), highest.at(2 * i + 1)) : 0;
    }
    file_->points = (file_->points + 1) / 2;
  }
  const int64_t point = now / file_->milliseconds;
  for (; file_->points <= point; ++file_->points) {
    for (size_t i = 0; i < level_.size(); ++i)
      file_->products.at(i).highest.at(file_->points) = level_[i];
  }
  return point;
}

void Ledger::note(Holder holder, const ProductBytes& change, const ProductBytes& own,
                  const ProductBytes& others, Products products) {
  if (holder != 0 && !products.empty()) last_holder_ = holder;
  if (holder >= LedgerFile::kHolders) holder = 0;
  if (holder >= held_.size()) held_.resize(holder + 1);
  held_[holder].add(change);

  const size_t point = current_point();
  level_ = own + others;
  for (size_t i = 0; i < level_.size(); ++i) {
    if (!products.contains(static_cast<Product>(i))) continue;
    LedgerFile::OfProduct& product = file_->products.at(i);
    product.highest.at(point) = std::max(product.highest.at(point), level_[i]);
    if (level_[i] <= product.peak) continue;
    product.peak = level_[i];
    product.of_others = others[i];
    product.last_holder = last_holder_;
    for (Holder one = 0; one < held_.size(); ++one) product.held.at(one) = held_[one][i];
  }
}

}  // namespace npu_emu::device

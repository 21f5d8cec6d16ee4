// What the other processes of a run hold on each card. They keep it in one shared file.
#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "judge/product_bytes.h"

namespace npu_emu::device {

struct Share;
struct ShareTable;

// One process's entry for one card.
class CardShare {
 public:
  // `card` is its number in the machine.
  CardShare(const std::string& folder, int card);

  void publish(const ProductBytes& own);

  // The sum may still count a process that has ended, unless forget_ended() came just before.
  ProductBytes of_others() const;
  void forget_ended() const;

  // When the run's first process began to use a card.
  std::chrono::steady_clock::time_point start() const;

 private:
  std::shared_ptr<ShareTable> table_;
  Share* own_ = nullptr;  // null if the table is full
};

}  // namespace npu_emu::device

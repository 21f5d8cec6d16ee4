// One process's record of one card, for the report: its memory over time, and who held it at the
// peak. The record has a fixed size, and lies in a file. _report/memory.py reads it.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "judge/product_bytes.h"

namespace npu_emu::device {

// A line of the program, and the module that ran it. Python numbers them, and 0 stands for the
// rest.
using Holder = size_t;

struct LedgerFile {
  static constexpr size_t kHolders = 1024;
  static constexpr size_t kPoints = 256;

  struct OfProduct {
    int64_t peak;       // with the other processes on the card
    int64_t of_others;  // at the peak, as are the next two
    Holder last_holder;
    std::array<int64_t, kHolders> held;
    std::array<int64_t, kPoints> highest;  // in each span of time
  };

  int64_t node;
  int64_t card;
  int64_t milliseconds;  // of a span. It doubles whenever the points run out
  int64_t points;
  std::array<OfProduct, kProducts.size()> products;
};

class Ledger {
 public:
  Ledger(const std::string& folder, int card, std::chrono::steady_clock::time_point start);

  // A holder's bytes changed, and the process now holds `own`. The peak counts for `products`.
  void note(Holder holder, const ProductBytes& change, const ProductBytes& own,
            const ProductBytes& others, Products products);

 private:
  size_t current_point();

  std::shared_ptr<LedgerFile> file_;
  std::chrono::steady_clock::time_point start_;
  std::vector<ProductBytes> held_;
  ProductBytes level_{};
  Holder last_holder_ = 0;
};

}  // namespace npu_emu::device

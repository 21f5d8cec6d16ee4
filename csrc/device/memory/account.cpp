#include "device/memory/account.h"

#include <algorithm>
#include <mutex>

#include "device/memory/sharing.h"
#include "device/runtime/cards.h"
#include "judge/active_recorders.h"

namespace npu_emu::device {
namespace {

using c10::DeviceIndex;
using c10::CachingAllocator::format_size;
using c10::CachingAllocator::Stat;

int64_t bytes_per_card = 0;

struct RunOfProcess {
  std::string folder;
  std::function<Holder(bool)> current_holder;
};
const RunOfProcess* this_run = nullptr;

struct Account {
  ProductBytes own() const {
    ProductBytes held{};
    for (size_t i = 0; i < held.size(); ++i) held[i] = bytes.at(i).current;
    return held;
  }

  // Checking that the other processes still live is slow. It is done only if `more` would make a
  // new peak.
  ProductBytes of_others(const ProductBytes& more) const {
    if (!share) return {};
    const ProductBytes others = share->of_others();
    const ProductBytes total = own() + others + more;
    if (others == ProductBytes{} ||
        std::equal(total.begin(), total.end(), highest.begin(), std::less_equal()))
      return others;
    share->forget_ended();
    return share->of_others();
  }

  std::mutex mutex;
  std::array<Stat, kProducts.size()> bytes;
  Stat blocks;
  double fraction = 1;
  ProductBytes highest{};  // with the other processes, and never above a card's memory
  Products full;           // after the last charge
  std::once_flag joined;
  std::optional<CardShare> share;
  std::optional<Ledger> ledger;
};

std::array<Account, kMaxCards>& accounts() {
  static auto& all = *new std::array<Account, kMaxCards>;  // tensors outlive static objects
  return all;
}

Account& account_of(int card) {
  const DeviceIndex checked = checked_card(card);
  Account& account = accounts().at(checked);
  if (this_run == nullptr) return account;
  std::call_once(account.joined, [&] {
    const std::lock_guard lock(account.mutex);
    try {
      const int number = number_in_machine(checked);
      account.ledger.emplace(this_run->folder, number,
                             account.share.emplace(this_run->folder, number).start());
    } catch (const c10::Error&) {
      process_recorder()->expect_finding();  // so that the report tells of a loss
    }
  });
  return account;
}

// Asking Python for the holder takes longer than a small call. The first small tensors get a holder
// anyway, since a small model has no others.
Holder holder_of(const ProductBytes& bytes) {
  constexpr int64_t kAlwaysNamed = 256 << 10;
  static std::atomic<int64_t> small_ones_left{10'000};
  const bool is_small = *std::max_element(bytes.begin(), bytes.end()) < kAlwaysNamed;
  return this_run != nullptr && (!is_small || small_ones_left-- > 0)
             ? this_run->current_holder(is_small)
             : 0;
}

// Cards differ in size, so each product has a cause of its own.
Reason out_of_memory(Product product, const std::string& message) {
  return {message, message, c10::str("the memory of ", name_of(product)),
          "Use smaller batches, checkpointing, or more cards."};
}

// Nothing, if the request fits. The account must be locked.
std::optional<Reason> lack_of_room(const Account& account, DeviceIndex card, Product product,
                                   int64_t request, int64_t others) {
  const int64_t total = memory_of_card(product);
  const int64_t own = account.own().of(product);
  const auto allowed = static_cast<int64_t>(static_cast<double>(total) * account.fraction);
  if (request == 0 || own + request <= std::min(allowed, total - others)) return std::nullopt;
  return out_of_memory(
      product, c10::str("NPU out of memory. Tried to allocate ", format_size(request), " (NPU ",
                        static_cast<int>(card), "; ", format_size(total), " total capacity; ",
                        format_size(own), " already allocated; ",
                        others > 0 ? format_size(others) + " held by other processes; " : "",
                        format_size(allowed), " allowed)"));
}

Products overflowing(const ProductBytes& total) {
  return products_where(
      [&](Product product) { return total.of(product) > memory_of_card(product); });
}

void report_full(const ActiveRecorders& recorders, Product product) {
  const std::string message =
      c10::str("NPU out of memory: the program needs more than this card's ",
               format_size(memory_of_card(product)), ".");
  recorders.record({Kind::kRefused, "memory", out_of_memory(product, message)}, {product});
}

}  // namespace

void set_memory_of_cards(int64_t bytes) {
  bytes_per_card = bytes;
}

int64_t memory_of_card(Product product) {
  return bytes_per_card > 0 ? bytes_per_card : record_of(product).mebibytes << 20;
}

void keep_ledgers(const std::string& folder, std::function<Holder(bool)> current_holder) {
  this_run = new RunOfProcess{folder, std::move(current_holder)};
}

ProductBytes charges_for(size_t bytes) {
  constexpr size_t kStep = 512;
  constexpr size_t kBeyondAnyCard = size_t{1} << 56;
  ProductBytes charges{};
  for (size_t i = 0; i < charges.size() && bytes > 0; ++i) {
    const size_t padding = has(static_cast<Product>(i), Capability::kUnpaddedBlocks) ? 0 : 32;
    charges[i] = static_cast<int64_t>((std::min(bytes, kBeyondAnyCard) + padding + kStep - 1) /
                                      kStep * kStep);
  }
  return charges;
}

int64_t charge_for(size_t bytes) {
  return charges_for(bytes).of(current_scope().running());
}

Charge::Charge(DeviceIndex card, const ProductBytes& bytes)
    : card_(card), bytes_(bytes), holder_(holder_of(bytes)) {
  const ActiveRecorders recorders;
  const Product running = recorders.scope().running();
  Account& account = account_of(card);
  std::unique_lock lock(account.mutex);
  const ProductBytes others = account.of_others(bytes);
  const auto lack = lack_of_room(account, card, running, bytes.of(running), others.of(running));
  if (lack && !recorders.keeps_going()) {
    const Products full = overflowing(account.own() + others + bytes) | Products{running};
    lock.unlock();
    recorders.record({Kind::kRefused, "memory", *lack, {}, Raised::kUnlessKeepGoing}, full);
    throw c10::OutOfMemoryError({__func__, __FILE__, __LINE__}, lack->message);
  }
  for (size_t i = 0; i < bytes.size(); ++i) account.bytes.at(i).increase(bytes[i]);
  account.blocks.increase(1);
  const ProductBytes own = account.own();
  const ProductBytes total = own + others;
  if (account.share) account.share->publish(own);
  if (account.ledger)
    account.ledger->note(holder_, bytes, own, others, recorders.judged_products());
  for (size_t i = 0; i < total.size(); ++i)
    account.highest[i] =
        std::min(std::max(account.highest[i], total[i]), memory_of_card(static_cast<Product>(i)));
  const Products full = overflowing(total) | (lack ? Products{running} : Products{});
  const Products newly_full = full - std::exchange(account.full, full);
  lock.unlock();

  recorders.record_memory(total);
  if (newly_full.empty()) return;
  try {
    for (const Product product : newly_full.members()) report_full(recorders, product);
  } catch (...) {
    give_back();  // no destructor will run
    throw;
  }
}

Charge::~Charge() {
  give_back();
}

// A forked child's copy of the mutex may be locked forever.
void Charge::give_back() const {
  if (is_in_bad_fork()) return;
  Account& account = accounts().at(card_);
  const std::lock_guard lock(account.mutex);
  for (size_t i = 0; i < bytes_.size(); ++i) account.bytes.at(i).decrease(bytes_[i]);
  account.blocks.decrease(1);
  if (!account.share || !account.ledger) return;
  account.share->publish(account.own());
  account.ledger->note(holder_, ProductBytes{}.add(bytes_, -1), account.own(),
                       account.share->of_others(), {});
}

int64_t free_memory(int card) {
  const Product running = current_scope().running();
  Account& account = account_of(card);
  const std::lock_guard lock(account.mutex);
  const ProductBytes everything = ProductBytes::on(kEveryProduct, memory_of_card(running));
  return std::max<int64_t>(
      memory_of_card(running) - (account.own() + account.of_others(everything)).of(running), 0);
}

bool has_room(DeviceIndex card, int64_t bytes) {
  const Product running = current_scope().running();
  const ProductBytes request = ProductBytes::on({running}, bytes);
  Account& account = account_of(card);
  const std::lock_guard lock(account.mutex);
  return (account.own() + account.of_others(request) + request).of(running) <=
         memory_of_card(running);
}

void require_room(DeviceIndex card, int64_t bytes) {
  if (has_room(card, bytes) || ActiveRecorders().keeps_going()) return;
  const Charge raises_out_of_memory(card, ProductBytes::on(kEveryProduct, bytes));
}

// Nothing is cached, so what is reserved is what is allocated.
c10::CachingDeviceAllocator::DeviceStats statistics_of(DeviceIndex card) {
  const auto running = static_cast<size_t>(current_scope().running());
  Account& account = account_of(card);
  const std::lock_guard lock(account.mutex);
  c10::CachingDeviceAllocator::DeviceStats stats;
  stats.allocated_bytes[0] = stats.reserved_bytes[0] = stats.active_bytes[0] =
      account.bytes.at(running);
  stats.allocation[0] = stats.segment[0] = stats.active[0] = account.blocks;
  return stats;
}

void reset_statistics(DeviceIndex card, void (Stat::*how)()) {
  Account& account = account_of(card);
  const std::lock_guard lock(account.mutex);
  for (Stat& bytes : account.bytes) (bytes.*how)();
  (account.blocks.*how)();
}

void set_memory_fraction(double fraction, int card) {
  TORCH_CHECK_VALUE(0 <= fraction && fraction <= 1, "fraction is ", fraction, ", expected 0 to 1");
  Account& account = account_of(card);
  const std::lock_guard lock(account.mutex);
  account.fraction = fraction;
}

}  // namespace npu_emu::device

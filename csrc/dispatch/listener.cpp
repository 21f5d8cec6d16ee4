#include "dispatch/listener.h"

#include <ATen/MapAllocator.h>

#include <algorithm>
#include <cctype>

#include "dispatch/scope.h"

namespace npu_emu {
namespace {

std::shared_ptr<Listener::Counts> counts_in(const std::string& path) {
  if (path.empty()) return std::make_shared<Listener::Counts>();
  const auto file = std::make_shared<at::MapAllocator>(
      path, at::ALLOCATOR_MAPPED_SHARED | at::ALLOCATOR_MAPPED_NOCREATE, sizeof(Listener::Counts));
  return {file, static_cast<Listener::Counts*>(file->data())};
}

std::string without_figures(std::string message) {
  message.erase(std::remove_if(message.begin(), message.end(),
                               [](unsigned char c) { return std::isdigit(c) != 0; }),
                message.end());
  return message;
}

}  // namespace

Listener::Listener(const std::string& path, Settings settings, Found found)
    : counts_(counts_in(path)), settings_(settings), found_(std::move(found)) {}

Products Listener::products(bool is_chosen) const {
  return is_chosen && process_recorder() == this ? Products{} : settings_.products;
}

void Listener::hear(const JudgedCall& call, Products wanted) {
  counts_->for_any.add(!(call.checked & wanted).empty());
  for (const Product product : kProducts) {
    if (wanted.contains(product))
      counts_->by_product.at(static_cast<size_t>(product)).add(call.checked.contains(product));
  }
  const auto tell = [&](Kind kind, const Verdict& verdict, Outcome outcome, Products products) {
    std::vector<Objection> objections;
    for (const Objection& objection : verdict.objections()) {
      if (objection.outcome == outcome && products.contains(objection.product))
        objections.push_back(objection);
    }
    const bool raises = call.raises && kind != Kind::kInDoubt;
    if (!objections.empty()) found_({kind, call.op, {}, call.dtypes, raises}, objections);
  };
  tell(Kind::kRefused, call.verdict, Outcome::kRefused, wanted);
  tell(Kind::kNotEmulated, call.verdict, Outcome::kNotEmulated, wanted);
  tell(Kind::kInDoubt, call.doubts, Outcome::kRefused, wanted & call.verdict.accepting());
}

void Listener::hear_notice(const Notice& notice, Products products) {
  if ((notice.kind == Kind::kSync || notice.kind == Kind::kFloat16) && !searches_for(notice.kind))
    return;
  std::vector<Objection> messages;
  for (const Product product : products.members()) {
    messages.push_back(
        {product, Outcome::kRefused, notice.message, without_figures(notice.message)});
  }
  found_(notice, messages);
}

void Listener::hear_memory(int64_t bytes_in_use) {
  int64_t peak = counts_->peak_memory;
  while (peak < bytes_in_use && !counts_->peak_memory.compare_exchange_weak(peak, bytes_in_use)) {
  }
}

}  // namespace npu_emu

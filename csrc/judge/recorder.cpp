#include "judge/recorder.h"

#include <ATen/MapAllocator.h>

namespace npu_emu {

std::shared_ptr<Counts> counts_in(const std::string& path) {
  if (path.empty()) return std::make_shared<Counts>();
  const auto file = std::make_shared<at::MapAllocator>(
      path, at::ALLOCATOR_MAPPED_SHARED | at::ALLOCATOR_MAPPED_NOCREATE, sizeof(Counts));
  return {file, static_cast<Counts*>(file->data())};
}

// A recorder that ends its own run keeps its findings in memory. Nobody reads a forked child's copy
// of them, so the child must raise its refusals.
bool Recorder::keeps_going() const {
  return settings_.keeps_going && (!end_run_ || getpid() == process_);
}

void Recorder::record(const JudgedCall& call, Products products) {
  counts_->for_any.add(!(call.checked & products).empty());
  for (size_t i = 0; i < kCards.size(); ++i) {
    const auto product = static_cast<Product>(i);
    if (products.contains(product)) counts_->by_product.at(i).add(call.checked.contains(product));
  }
  const auto report = [&](Kind kind, const Verdict& verdict, Kind of_objection, Products wanted) {
    Occurrence occurrence{
        kind, call.op, call.dtypes, {}, call.raises && kind != Kind::kInDoubt, call.in_gradient};
    for (const Objection& objection : verdict.objections()) {
      if (objection.kind == of_objection && wanted.contains(objection.product))
        occurrence.reasons.emplace_back(objection.product, objection.reason);
    }
    if (!occurrence.reasons.empty()) on_finding_(occurrence);
  };
  report(Kind::kRefused, call.verdict, Kind::kRefused, products);
  report(Kind::kNotEmulated, call.verdict, Kind::kNotEmulated, products);
  report(Kind::kInDoubt, call.doubts, Kind::kRefused, products & call.verdict.accepting());
}

void Recorder::record(const Notice& notice, Products products) const {
  if ((notice.kind == Kind::kSync || notice.kind == Kind::kFloat16) && !searches_for(notice.kind))
    return;
  Occurrence occurrence{notice.kind,           notice.op,  notice.dtypes, {}, notice.raises,
                        /*in_gradient=*/false, notice.peak};
  for (const Product product : products.members())
    occurrence.reasons.emplace_back(product, notice.reason);
  on_finding_(occurrence);
}

void Recorder::record_memory(int64_t bytes_in_use) {
  int64_t peak = counts_->peak_memory;
  while (peak < bytes_in_use && !counts_->peak_memory.compare_exchange_weak(peak, bytes_in_use)) {
  }
}

void Recorder::give_up() const {
  if (end_run_ && keeps_going()) end_run_();
}

}  // namespace npu_emu

#include "judge/recorder.h"

#include "judge/mapped.h"

namespace npu_emu {

std::shared_ptr<Counts> counts_in(const std::string& path) {
  return path.empty() ? std::make_shared<Counts>() : mapped<Counts>(path, /*creates=*/false);
}

// A recorder that ends its own run keeps its findings in memory. Nobody reads a forked child's copy
// of them, so the child must raise its refusals.
bool Recorder::keeps_going() const {
  return settings_.keeps_going && (!end_run_ || getpid() == process_);
}

void CallCounts::add(const JudgedCall& call, Products products) {
  const Products doubted = call.verdict.accepting() - call.doubts.accepting();
  if (!(products & (call.checked - doubted)).empty()) {
    ++judged;
  } else {
    ++((products & doubted).empty() ? unchecked : in_doubt);
  }
}

void Recorder::record(const JudgedCall& call, Products products) {
  if (!call.needs_rule)
    products = products & (call.checked | (call.verdict.accepting() - call.doubts.accepting()));
  if (products.empty()) return;
  counts_->for_any.add(call, products);
  for (size_t i = 0; i < kProducts.size(); ++i) {
    const auto product = static_cast<Product>(i);
    if (products.contains(product)) counts_->by_product.at(i).add(call, {product});
  }
  const auto report = [&](Kind kind, const Verdict& verdict, Products wanted, Raised raised) {
    Occurrence occurrence{kind, call.op, call.dtypes, {}, raised, call.in_gradient};
    if (raised != Raised::kNo) occurrence.cut_short = products & call.verdict.accepting();
    for (const Objection& objection : verdict.objections()) {
      if (objection.kind == kind && wanted.contains(objection.product))
        occurrence.reasons.emplace_back(objection.product, objection.reason);
    }
    hand_over(occurrence);
  };
  for (const Kind kind : {Kind::kRefused, Kind::kNotEmulated})
    report(kind, call.verdict, products, call.raised);
  for (const Kind doubt : {Kind::kJitCompile, Kind::kSourcesDisagree})
    report(doubt, call.doubts, products & call.verdict.accepting(), Raised::kNo);
  const Products unchecked = (products - call.checked) & call.doubts.accepting();
  if (!unchecked.empty()) record({Kind::kNoRule, call.op, {}, call.dtypes}, unchecked);
}

void Recorder::record(const Notice& notice, Products products, Products unaffected) const {
  if ((notice.kind == Kind::kSync || notice.kind == Kind::kFloat16) && !searches_for(notice.kind))
    return;
  Occurrence occurrence{notice.kind,           notice.op,  notice.dtypes, {}, notice.raised,
                        /*in_gradient=*/false, notice.peak};
  if (notice.raised != Raised::kNo) occurrence.cut_short = unaffected;
  for (const Product product : products.members())
    occurrence.reasons.emplace_back(product, notice.reason);
  hand_over(occurrence);
}

// The program may swallow an error of the receiver, such as a RecursionError.
void Recorder::hand_over(const Occurrence& occurrence) const {
  if (occurrence.reasons.empty()) return;
  try {
    on_finding_(occurrence);
  } catch (...) {
    if (occurrence.kind == Kind::kRefused || occurrence.kind == Kind::kNotEmulated)
      expect_finding();
    throw;
  }
}

void Recorder::record_memory(const ProductBytes& bytes, Products products) {
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (products.contains(static_cast<Product>(i)))
      grow_to(counts_->peak_memory.at(i), bytes.at(i));
  }
}

void Recorder::give_up() const {
  if (end_run_ && keeps_going()) end_run_();
}

}  // namespace npu_emu

// The one recorder, behind `npu-emu on`, npu_emu.check and pytest. It counts the calls that are
// judged, and hands each finding to Python before the call writes anything.
#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <string_view>

#include "judge/product_bytes.h"
#include "rules/verdict.h"

namespace npu_emu {

// Whether the program got an exception for a finding.
enum class Raised : uint8_t { kNo, kUnlessKeepGoing, kAlways };

// One call, and what each product said to it.
struct JudgedCall {
  std::string_view op;
  c10::ArrayRef<Dtype> dtypes;  // of the call's tensors
  const Verdict& verdict;
  const Verdict& doubts;  // see Call::doubt
  Products checked;       // the other products had no rule for the call
  bool needs_rule;        // without this, the call does not count for those other products
  bool in_gradient;       // the call is the backward of one of our operators
  Raised raised;
};

// A finding that is not a verdict on a call's arguments, such as a fallback to the host.
struct Notice {
  Kind kind;
  std::string_view op;
  Reason reason;
  c10::ArrayRef<Dtype> dtypes = {};
  Raised raised = Raised::kNo;
  double peak = 0;  // the largest value, for Kind::kFloat16
};

// One occurrence of a finding, as Python gets it.
struct Occurrence {
  Kind kind;
  std::string_view op;
  c10::ArrayRef<Dtype> dtypes;
  std::vector<std::pair<Product, Reason>> reasons;
  Raised raised = Raised::kNo;
  bool in_gradient = false;
  double peak = 0;
  Products cut_short = {};  // they accept the call, but the program got an error for it
};

struct CallCounts {
  void add(const JudgedCall& call, Products products);

  std::atomic<int64_t> judged;
  std::atomic<int64_t> in_doubt;
  std::atomic<int64_t> unchecked;
};

struct Counts {
  CallCounts for_any;
  std::array<CallCounts, kProducts.size()> by_product;
  // Of the fullest card, by product.
  std::array<std::atomic<int64_t>, kProducts.size()> peak_memory;
  std::atomic<int64_t> expected_findings;  // a report that has fewer has lost some
};

// The processes of a run share their counts in this file, where the counts outlive a crash. With an
// empty path, the counts are private.
C10_EXPORT std::shared_ptr<Counts> counts_in(const std::string& path);

class C10_EXPORT Recorder {
 public:
  struct Settings {
    Products products;
    bool keeps_going;        // a refused call runs all the same, if it can
    EnumSet<Kind> searches;  // the costly kinds of finding to look for
  };

  // `end_run` may be empty. Otherwise it throws whatever ends a run that cannot keep going.
  Recorder(std::shared_ptr<Counts> counts, Settings settings,
           std::function<void(const Occurrence&)> on_finding, std::function<void()> end_run)
      : counts_(std::move(counts)),
        settings_(settings),
        on_finding_(std::move(on_finding)),
        end_run_(std::move(end_run)) {}

  const Counts& counts() const { return *counts_; }
  Products products() const { return settings_.products; }
  bool searches_for(Kind kind) const { return settings_.searches.contains(kind); }
  bool keeps_going() const;

  // Both overloads record only the findings of `products`.
  void record(const JudgedCall& call, Products products);
  void record(const Notice& notice, Products products, Products unaffected = {}) const;

  void record_memory(const ProductBytes& bytes, Products products);

  // Called before a finding is stored, and also when storing fails, so that the report sees a loss.
  void expect_finding() const { ++counts_->expected_findings; }

  // Called before an objection is raised.
  void give_up() const;

 private:
  void hand_over(const Occurrence& occurrence) const;

  std::shared_ptr<Counts> counts_;
  Settings settings_;
  std::function<void(const Occurrence&)> on_finding_;
  std::function<void()> end_run_;
  pid_t process_ = getpid();
};

}  // namespace npu_emu

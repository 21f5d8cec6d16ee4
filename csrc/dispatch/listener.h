#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <memory>

#include "dispatch/recorder.h"

namespace npu_emu {

// The recorder behind the report. It counts calls, and hands each finding on.
class C10_EXPORT Listener : public Recorder {
 public:
  struct Calls {
    void add(bool has_rule) { ++(has_rule ? judged : unchecked); }

    std::atomic<int64_t> judged;
    std::atomic<int64_t> unchecked;
  };

  // Processes may share them in a mapped file, where they outlive a crash.
  struct Counts {
    Calls for_any;
    std::array<Calls, kProducts.size()> by_product;
    std::atomic<int64_t> peak_memory;
  };

  struct Settings {
    Products products;
    bool keeps_going;
    EnumSet<Kind> searches;
  };

  // Gets the notice's other fields, and each product's own message and cause.
  using Found = std::function<void(const Notice&, const std::vector<Objection>&)>;

  // With an empty path, the counts are its own.
  Listener(const std::string& path, Settings settings, Found found);

  const Counts& counts() const { return *counts_; }

  Products products(bool is_chosen) const override;
  bool searches_for(Kind kind) const override { return settings_.searches.contains(kind); }
  bool keeps_going() const override { return settings_.keeps_going; }
  void hear(const JudgedCall& call, Products wanted) override;
  void hear_notice(const Notice& notice, Products products) override;
  void hear_memory(int64_t bytes_in_use) override;

 private:
  std::shared_ptr<Counts> counts_;
  Settings settings_;
  Found found_;
};

}  // namespace npu_emu

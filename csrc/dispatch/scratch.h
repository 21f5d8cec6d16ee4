#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <optional>
#include <utility>

namespace npu_emu {

// While a Scratch exists, the npu tensors that the parts of a call make are not charged to the
// card. They belong to the CPU's way of computing the call, and a card would not hold them.
class Scratch {
 public:
  explicit Scratch(std::shared_ptr<void> kept = nullptr, bool is_already_charged = false)
      : kept(std::move(kept)),
        is_already_charged(is_already_charged),
        outer_(std::exchange(current(), this)) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { current() = outer_; }

  // This thread's, or null.
  static const Scratch*& current() {
    thread_local const Scratch* innermost = nullptr;
    return innermost;
  }

  std::shared_ptr<void> kept;  // each of those tensors keeps this alive
  bool is_already_charged;     // the call was charged already, so a part may be of any size
  bool covers_judged_parts = false;

 private:
  const Scratch* outer_;
};

// For a composite or a gradient of ours that is one kernel on the card. The card is charged only
// the tensors that are given to `keep`. Inside another call's Scratch this does nothing.
class OneKernel {
 public:
  explicit OneKernel(bool is_already_charged) {
    if (charge == nullptr || Scratch::current() != nullptr) return;
    scratch_.emplace(nullptr, is_already_charged).covers_judged_parts = true;
  }

  void keep(const at::Tensor& result) const {
    if (scratch_) charge(result);
  }

  // The device sets this when it is turned on.
  static inline void (*charge)(const at::Tensor&) = nullptr;

 private:
  std::optional<Scratch> scratch_;
};

}  // namespace npu_emu

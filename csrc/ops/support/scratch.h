#pragma once

#include <memory>
#include <utility>

namespace npu_emu {

// While a Scratch exists, the npu tensors that the parts of a call make are not charged to the
// card. They belong to the CPU's way of computing the call, and a card would not hold them.
class Scratch {
 public:
  explicit Scratch(std::shared_ptr<void> kept = nullptr, bool has_own_figure = false)
      : kept(std::move(kept)),
        has_own_figure(has_own_figure),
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
  bool has_own_figure;         // the call was charged already, so a part may be of any size

 private:
  const Scratch* outer_;
};

}  // namespace npu_emu

// Carries a collective's elements through gloo, once the ranks have agreed on it.
#pragma once

#include "device/hccl/agreement.h"

namespace npu_emu::device::hccl {

void carry(const Gloo& gloo, const Collective& collective);

// Under --shapes-only, marks the outputs as uncomputed if any rank's input was.
void mark_outputs(const Tensors& outputs, Values values);

// A send or a recv. A thread of its own compares the two calls and then moves the data, so that
// both ranks may send first.
class Transfer : public c10d::Work {
 public:
  // Both ranks give one message the same `number`. A refused call is only announced.
  static c10::intrusive_ptr<Transfer> start(const Gloo& gloo, const Collective& collective,
                                            uint32_t number, bool is_refused);

  // Both methods raise if the calls of the two ranks do not match.
  bool wait(std::chrono::milliseconds timeout) override;
  bool isCompleted() override;

  // Whether the transfer has ended, and has no mismatch left to report.
  bool is_settled() { return Work::isCompleted() && (!mismatch_ || was_awaited_); }

  void report_if_unawaited(std::chrono::steady_clock::time_point deadline);

 private:
  void run(const Gloo& gloo, const Collective& collective, const Announcement& own,
           uint32_t number);

  std::string name_;
  std::optional<Reason> mismatch_;
  std::atomic<bool> was_awaited_{false};
  bool shares_card_ = false;
};

}  // namespace npu_emu::device::hccl

// Carries a collective's elements through gloo, once the ranks have agreed on it.
#pragma once

#include "device/hccl/agreement.h"

namespace npu_emu::device::hccl {

void carry(const Gloo& gloo, const Collective& collective);

// A send or a recv. A thread of its own compares the two calls and then moves the data, so that
// both ranks may send first.
class Transfer : public c10d::Work {
 public:
  // Both ranks give one message the same `number`. A refused call is only announced.
  static c10::intrusive_ptr<Transfer> start(const Gloo& gloo, const Collective& collective,
                                            uint32_t number, bool is_refused);

  bool wait(std::chrono::milliseconds timeout) override;

 private:
  void run(const Gloo& gloo, const Collective& collective, const Announcement& own,
           uint32_t number);

  std::string name_;
  std::optional<Reason> mismatch_;
  bool shares_card_ = false;
};

}  // namespace npu_emu::device::hccl

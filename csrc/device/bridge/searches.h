// The two slow searches of `--find`: waits for the card, and values beyond float16.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

// Whether the host must wait for the card, to read a value or to learn a shape.
bool waits_for_card(const Boxed& call);

// Looks for values that float16 cannot hold. It reads CPU aliases, before the call and after it.
class Float16Search {
 public:
  explicit Float16Search(const Boxed& call);
  void look_at_results(const Boxed& call, const ActiveRecorders& recorders) const;

 private:
  DtypeList dtypes_;
  bool was_given_infinity_ = false;
};

}  // namespace npu_emu::device

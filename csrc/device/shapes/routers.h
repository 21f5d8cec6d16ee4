// Zeros would send every token to one expert. So a router's choices go round the experts in turn.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

class Routing {
 public:
  // Construct this before the call. A call is a routing if it chooses among a few uncomputed scores
  // for each token.
  explicit Routing(const Boxed& call);

  // Call this after the call. It does nothing unless the call is a routing.
  void spread_choices(const Boxed& results) const;

 private:
  int64_t experts_ = 0;  // 0 for any other call
  int64_t tokens_ = 0;
};

}  // namespace npu_emu::device

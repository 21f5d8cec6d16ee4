// The ATen calls that a capture refuses.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

// What the call's judge knows of its operator.
struct Route {
  bool is_on_host;
  bool has_jit_row;
  bool only_copies;
};

void check_capture(const Boxed& call, Route route);

// Whether the call is a copy to the card that the host waits for.
bool is_blocking_upload(const Boxed& call);

// Whether the call is a copy from pinned memory that the host does not wait for. A replay reads the
// source of such a copy again.
bool is_pinned_upload(const Boxed& call);

}  // namespace npu_emu::device

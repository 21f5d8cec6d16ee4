// A composite that is judged whole is one kernel on the card. So the card is charged its results
// and what that kernel would keep, and not the tensors that torch's composite makes on the way.
#pragma once

#include "device/bridge/boxed.h"
#include "device/memory/bytes.h"

namespace npu_emu::device {

// What a card's own route holds beside the call's arguments and results.
struct Workspace {
  Bytes during_call;
  Bytes until_backward;
  Bytes during_backward;
};

// The calls that `run` makes are not judged.
void run_as_one_kernel(const Boxed& call, const std::optional<Workspace>& workspace,
                       c10::function_ref<void()> run);

// Whether autograd is running a part of the backward of a call that has a Workspace.
bool is_in_backward_with_workspace();

}  // namespace npu_emu::device

// A composite that is judged whole is one kernel on the card. So the card is charged its results
// and what that kernel would keep, and not the tensors that torch's composite makes on the way.
#pragma once

#include "device/bridge/boxed.h"
#include "judge/product_bytes.h"

namespace npu_emu::device {

// What a card's own route holds beside the call's arguments and results.
struct Workspace {
  ProductBytes during_call;
  ProductBytes until_backward;
  ProductBytes during_backward;
};

// The calls that `run` makes are not judged.
void run_as_one_kernel(const Boxed& call, const std::optional<Workspace>& workspace,
                       c10::function_ref<void()> run);

// Whether autograd is running a part of the backward of a call that has a Workspace.
bool is_in_backward_with_workspace();

}  // namespace npu_emu::device

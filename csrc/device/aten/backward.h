// What autograd is running. It has a file of its own, because autograd's headers are slow to
// compile.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include <string>

namespace npu_emu::device {

// Such as "MulBackward0". Empty outside backward.
std::string running_node();

// Whether calls come from autograd itself, and not from the program or a checkpoint's rerun of it.
bool is_autograds_own();

// Marks the nodes that `forward` makes on the way to its result, for is_in_marked_node.
void mark_nodes_of(c10::function_ref<at::Tensor()> forward);
bool is_in_marked_node();

}  // namespace npu_emu::device

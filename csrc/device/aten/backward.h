#pragma once

#include <string>

namespace npu_emu::device {

// The name of the autograd node that this thread is running, such as "MulBackward0". Empty outside
// backward. It has a file of its own, because autograd's headers are slow to compile.
std::string running_node();

}  // namespace npu_emu::device

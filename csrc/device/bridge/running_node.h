// What autograd is running.
#pragma once

#include <string>

namespace npu_emu::device {

// The node whose formula is running, such as "MulBackward0". Empty outside backward, and in the
// program's own code: a hook, a custom backward, or a checkpoint's rerun.
std::string running_node();

inline bool is_autograds_own() {
  return !running_node().empty();
}

}  // namespace npu_emu::device

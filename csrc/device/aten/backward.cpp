#include "device/aten/backward.h"

#include <torch/csrc/autograd/function.h>

namespace npu_emu::device {

std::string running_node() {
  const auto node = torch::autograd::get_current_node();
  return node ? node->name() : "";
}

}  // namespace npu_emu::device

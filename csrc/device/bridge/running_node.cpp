#include "device/bridge/running_node.h"

#include <torch/csrc/autograd/function.h>

#include "judge/interpreter.h"

namespace npu_emu::device {

std::string running_node() {
  const auto node = torch::autograd::get_current_node();
  if (!node) return "";
  std::string name = node->name();
  // A compiled backward is Python code, but it holds torch's formulas.
  const bool is_programs =
      name != "CompiledFunctionBackward" && interpreter().has_entered_program(nullptr);
  return is_programs ? "" : name;
}

}  // namespace npu_emu::device

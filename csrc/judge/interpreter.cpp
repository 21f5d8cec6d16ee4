#include "judge/interpreter.h"

namespace npu_emu {

Interpreter& interpreter() {
  static Interpreter lent;
  return lent;
}

}  // namespace npu_emu

// Whether the program's own Python code is running inside one of torch's calls: a hook, or a custom
// backward. libnpu_emu.so does not link Python, so the module _C fills in these functions.
#pragma once

#include <c10/macros/Export.h>

#include <exception>

namespace npu_emu {

using Frame = const void*;

// Without Python there are no frames, and no code of the program's.
struct Interpreter {
  Frame (*current_frame)() = []() -> Frame { return nullptr; };

  // Whether the program has been called since `caller` was the current frame, or else since the
  // running backward began.
  bool (*has_entered_program)(Frame caller) = [](Frame /*caller*/) { return false; };

  // Whether the error is a KeyboardInterrupt or the like, which nobody may swallow.
  bool (*is_interruption)(const std::exception& error) = [](const std::exception& /*error*/) {
    return false;
  };
};

C10_EXPORT Interpreter& interpreter();

}  // namespace npu_emu

// torch prints a warning to stderr, past Python's filters, if the call came through torch.ops.
#pragma once

#include <c10/macros/Export.h>

#include <string>

namespace npu_emu {

// Each message is given once in a process.
C10_EXPORT void warn_once(const std::string& message);

// For a part of a result that a card leaves undefined, where we give a value that looks right.
void warn_of_undefined(const std::string& part);

// Until a sink is set, warnings go to TORCH_WARN.
C10_EXPORT void send_warnings_to(void (*sink)(const std::string& message));

}  // namespace npu_emu

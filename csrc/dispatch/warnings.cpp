#include "dispatch/warnings.h"

#include <c10/util/Exception.h>

namespace npu_emu {
namespace {

void (*current_sink)(const std::string&) = [](const std::string& message) { TORCH_WARN(message); };

}  // namespace

void warn(const std::string& message) {
  current_sink(message);
}

void send_warnings_to(void (*sink)(const std::string& message)) {
  current_sink = sink;
}

}  // namespace npu_emu

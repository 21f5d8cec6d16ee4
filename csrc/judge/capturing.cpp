#include "judge/capturing.h"

#include "judge/call.h"

namespace npu_emu {

Capturing*& this_threads_capture() {
  thread_local Capturing* capture = nullptr;
  return capture;
}

bool is_capturing_graph() {
  return this_threads_capture() != nullptr && this_threads_capture()->is_of_graph;
}

void refuse_capture(std::string_view op, Products products, const std::string& reason,
                    const std::string& advice) {
  if (!is_capturing_graph() || products.empty()) return;
  refuse_call(op, products, reason + ", which is not permitted while a stream is capturing",
              advice);
}

void refuse_waiting(std::string_view op) {
  refuse_capture(
      op, kEveryProduct, "it makes the host wait for the card",
      "Keep values on the card and shapes fixed, or do this before or after the capture.");
}

}  // namespace npu_emu

// Whether this thread's calls are being captured, for the checks that depend on it.
// device/graphs/ does the capturing.
#pragma once

#include <string>

#include "rules/product.h"

namespace npu_emu {

struct Capturing {
  int64_t number;           // differs between any two captures
  bool is_of_graph;         // a graph's rules do not apply to other captures, such as an update's
  bool has_failed = false;  // one of its calls has raised
};

// Null outside a capture.
C10_EXPORT Capturing*& this_threads_capture();

C10_EXPORT bool is_capturing_graph();

// These products do not capture the call. Outside a graph's capture this does nothing.
void refuse_capture(std::string_view op, Products products, const std::string& reason,
                    const std::string& advice);

// For whatever makes the host wait for the card.
C10_EXPORT void refuse_waiting(std::string_view op);

}  // namespace npu_emu

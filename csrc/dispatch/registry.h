// The declared operators, and their way into torch's dispatcher.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <deque>

#include "dispatch/arguments.h"

namespace npu_emu {

// One defined operator.
struct Entry {
  Entry(torch::Library& library, Traits declared);

  // The one wrapper round every body: checks, rules, the body, and the verdict.
  void run(Stack& stack) const;

  // The rules, with the name of the device's call that these arguments select.
  const Rules& rules_for(const c10::IValue* values) const;

  Traits traits;
  Rules of_other_call;
  c10::FunctionSchema schema;  // as declared
  Arguments arguments;
  c10::OperatorHandle handle;  // in torch.ops.npu_emu
  int64_t position;            // among the entries
};

const std::deque<Entry>& entries();

// The name is such as "quantize" or "fill_.Scalar".
const Entry& entry_named(std::string_view name);

}  // namespace npu_emu

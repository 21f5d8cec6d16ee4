#pragma once

#include <string_view>

#include "rules/verdict.h"

namespace npu_emu {

// Hears the verdict on each call, before anything is written. See ScopeGuard.
class C10_EXPORT Recorder {
 public:
  virtual ~Recorder() = default;

  // Calls are judged for these, beside the running product.
  virtual Products products() const { return kEveryProduct; }

  // `op` lives as long as the process. `in_gradient` marks the backward of one of our operators.
  virtual void hear(std::string_view op, const Verdict& verdict, bool in_gradient) = 0;

  // Asked when the running product objects. False raises its objection. True runs the call as a
  // product that accepts it would, if there is one.
  virtual bool keeps_going(const Verdict& verdict) = 0;
};

}  // namespace npu_emu

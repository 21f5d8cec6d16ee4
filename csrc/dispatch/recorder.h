#pragma once

#include <string_view>

#include "rules/verdict.h"

namespace npu_emu {

// The kinds of finding.
enum class Kind : uint8_t {
  kRefused,
  kNotEmulated,
  kCpuFallback,
  kFloat64,
  kSync,
  kFloat16,
  kInDoubt
};

struct JudgedCall {
  std::string_view op;
  c10::ArrayRef<Dtype> dtypes;  // of its tensors
  const Verdict& verdict;
  const Verdict& doubts;  // see Call::doubts
  Products checked;       // the others had no rule
  bool in_gradient;       // the backward of one of our operators
  bool raises;
};

// A finding that is no product's verdict on a call's arguments.
struct Notice {
  Kind kind;
  std::string_view op;
  std::string message;
  c10::ArrayRef<Dtype> dtypes = {};
  bool raises = false;
  double peak = 0;
};

// Hears the verdict on each call, before anything is written. See ScopeGuard.
class C10_EXPORT Recorder {
 public:
  virtual ~Recorder() = default;

  // Those that it wants to hear of, beside the running one. `is_chosen` says that the program
  // selected that one itself.
  virtual Products products(bool /*is_chosen*/) const { return kEveryProduct; }

  // Whether it wants this costly search.
  virtual bool searches_for(Kind /*kind*/) const { return false; }

  // Whether a call that the running product objects to runs all the same, if it can.
  virtual bool keeps_going() const = 0;

  // `wanted` are the products that it asked for.
  virtual void hear(const JudgedCall& call, Products wanted) = 0;
  virtual void hear_notice(const Notice& /*notice*/, Products /*products*/) {}
  virtual void hear_memory(int64_t /*bytes_in_use*/) {}

  // Called on the innermost one before an objection is raised. It may throw something else.
  virtual void give_up() {}
};

}  // namespace npu_emu

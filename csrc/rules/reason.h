// Why a call becomes a finding. It is data all the way to the report, so no code reads a message.
#pragma once

#include <optional>
#include <string>

#include "rules/dtypes.h"

namespace npu_emu {

// The kinds of finding. Only the first two make a call fail. _report/kinds.py describes them.
enum class Kind : uint8_t {
  kRefused,
  kNotEmulated,
  kCpuFallback,
  kFloat64,
  kSync,
  kFloat16,
  kNumbers,
  kUnfused,
  kCapability,
  kUnknownName,
  kNoRule,
  kCardQuery,
  kUncomputedRead,
  kStopped,
  // The doubts: each is one reason why a card may differ.
  kJitCompile,
  kSourcesDisagree,
  kMissingName,
  kSharedCard,
  kUncomputedShape,
};

struct Reason {
  // A reason of one sentence that holds no sizes, and is therefore its own cause.
  static Reason plain(const std::string& sentence, const std::string& advice = {}) {
    return {sentence, sentence, sentence, advice};
  }

  std::string message;        // the whole text of the error or the warning
  std::string complaint;      // the start of the message: what is wrong, without who accepts it
  std::string cause;          // equal for calls that fail alike. Baselines store it: keep its words
  std::string advice = {};    // what to do about it, if we know
  std::string argument = {};  // the argument whose dtype is refused
  std::optional<Dtype> dtype = {};  // that dtype, if it is refused whatever the other arguments are
};

}  // namespace npu_emu

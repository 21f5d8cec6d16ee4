#pragma once

#include <c10/util/SmallVector.h>

#include "dispatch/scope.h"

namespace npu_emu {

// Who listens to this thread now: the process's recorder, and then those of its scope.
class Audience {
 public:
  Audience();

  // That of the parts of a call that has been judged.
  static Audience nobody() { return Audience({Product::kA2, {}}, nullptr); }

  const Scope& scope() const { return scope_; }
  c10::ArrayRef<Recorder*> recorders() const { return recorders_; }

  // To keep going, a call needs another product that accepts it, so then all are judged.
  Products judged() const;
  bool keeps_going() const { return !recorders_.empty() && recorders_.back()->keeps_going(); }
  bool searches_for(Kind kind) const;

  void hear(const JudgedCall& call) const;
  void notice(const Notice& notice, Products products = kEveryProduct) const;

 private:
  Audience(Scope scope, Recorder* of_process);
  Products wanted_by(const Recorder& recorder) const;

  Scope scope_;
  c10::SmallVector<Recorder*, 2> recorders_;
};

// For a refusal that no run can go past.
template <typename Error = c10::Error>
[[noreturn]] void raise_everywhere(std::string_view op, const std::string& message) {
  Audience().notice({Kind::kRefused, op, message, {}, /*raises=*/true});
  throw Error({__func__, __FILE__, __LINE__}, message);
}

}  // namespace npu_emu

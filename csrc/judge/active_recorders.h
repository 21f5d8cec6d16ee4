#pragma once

#include <c10/util/SmallVector.h>

#include "judge/scope.h"

namespace npu_emu {

// The recorders that record this thread's calls now: the process's recorder, and then those of the
// thread's scope. The last is the innermost, and decides whether a refused call goes on.
class ActiveRecorders {
 public:
  C10_EXPORT ActiveRecorders();

  // No recorders: the operators inside a judged call are not judged again.
  static ActiveRecorders none() { return ActiveRecorders({Product::kDefault, {}}, nullptr); }

  const Scope& scope() const { return scope_; }
  bool empty() const { return recorders_.empty(); }

  // To keep going, a call needs another product that accepts it, so then all products are judged.
  Products judged_products() const;
  bool keeps_going() const { return !empty() && recorders_.back()->keeps_going(); }
  bool searches_for(Kind kind) const;

  void record(const JudgedCall& call) const;
  C10_EXPORT void record(const Notice& notice, Products products = kEveryProduct) const;
  void record_memory(const ProductBytes& bytes) const;
  void give_up() const;

 private:
  ActiveRecorders(Scope scope, Recorder* of_process);
  Products wanted_by(const Recorder& recorder) const;

  Scope scope_;
  c10::SmallVector<Recorder*, 2> recorders_;
};

// For a refusal that no run can go past.
template <typename Error = c10::Error>
[[noreturn]] void raise_on_every_product(std::string_view op, const Reason& reason) {
  ActiveRecorders().record({Kind::kRefused, op, reason, {}, Raised::kAlways});
  throw Error({__func__, __FILE__, __LINE__}, reason.message);
}

// Records and raises "not emulated", in code that has no Call.
[[noreturn]] void raise_not_emulated(std::string_view op, const std::string& message,
                                     const std::string& advice);

}  // namespace npu_emu

// Which product is being emulated, and which recorders are active. A thread's scope reaches its
// backward.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "judge/interpreter.h"
#include "judge/recorder.h"

namespace npu_emu {

struct Scope {
  // The product that runs: the override, or else the process default, which starts as
  // NPU_EMU_PRODUCT.
  C10_EXPORT Product running() const;

  // Whether the program selected the running product, by an override or by setting the default.
  bool is_chosen() const;

  std::optional<Product> product;
  std::vector<std::shared_ptr<Recorder>> recorders;  // the innermost last
  bool in_gradient = false;
};

C10_EXPORT Scope current_scope();

C10_EXPORT void set_default_product(Product product);

// Replaces the default as NPU_EMU_PRODUCT would have set it, so it is not the program's choice.
C10_EXPORT Product exchange_starting_product(Product product);

// Sets or clears this thread's override, and returns the one that it replaces.
C10_EXPORT std::optional<Product> exchange_thread_product(std::optional<Product> product);

// Gives this thread a scope, and restores the previous scope, even if the scope was changed
// meanwhile.
class C10_EXPORT ScopeGuard {
 public:
  explicit ScopeGuard(Scope scope);
  ScopeGuard(const ScopeGuard&) = delete;
  ScopeGuard& operator=(const ScopeGuard&) = delete;
  ~ScopeGuard();

 private:
  Scope previous_;
};

// This recorder records every thread's calls, before the scope's recorders do. It must never be
// destroyed.
Recorder* process_recorder();
C10_EXPORT void set_process_recorder(Recorder* recorder);

// While an Unjudged object exists, this thread's calls are parts of a call that has been judged.
// They run as on the default product, and no recorder sees them. The calls of the program's
// saved-tensor hooks are still judged.
class Unjudged {
 public:
  Unjudged();
  Unjudged(const Unjudged&) = delete;
  Unjudged& operator=(const Unjudged&) = delete;
  ~Unjudged();

  static bool is_active();

 private:
  const Unjudged* outer_;
  std::optional<Frame> caller_;  // only while there are hooks, since asking Python is slow
};

}  // namespace npu_emu

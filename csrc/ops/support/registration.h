// How an operator's functions reach the dispatcher.
//
// Note [One function for CPU and Meta]
// An operator is one function that checks its arguments, allocates its result, and launches the
// kernel unless that result is a meta tensor. So both devices make the same checks, and a compiled
// graph makes them again at every call, on the product that is current then.
//
// Note [Mutating operators]
// torch.compile cannot handle a custom operator that returns the argument it wrote to. So the
// public operator is a composite: it calls a private one that returns nothing.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <string>
#include <type_traits>

namespace npu_emu {

// Defines an operator from its schema, then takes its functions one dispatch key at a time.
class Operator {
 public:
  Operator(torch::Library& library, const char* schema);

  // See Note [One function for CPU and Meta]. Other backends get it too, for its clear refusal.
  template <auto* Function>
  Operator& kernel() {
    using Key = c10::DispatchKey;
    for (const Key key :
         {Key::CPU, Key::Meta, Key::NestedTensorCPU, Key::CompositeExplicitAutograd}) {
      on<Function>(key);
    }
    return *this;
  }

  template <auto* Function>
  Operator& composite() {
    return on<Function>(c10::DispatchKey::CompositeImplicitAutograd);
  }

  template <auto* Function>
  Operator& autograd() {
    return on<Function>(c10::DispatchKey::Autograd);
  }

  // The results need no gradient, whatever the arguments do.
  Operator& without_gradient();

  // An inference operator: forward takes arguments that require a gradient, and backward warns.
  Operator& with_missing_gradient();

  // The kernel resolves lazy conjugate and negative views itself. torch's own way of doing it
  // reads a result, which an operator of Note [Mutating operators] does not have.
  Operator& mutating();

 private:
  template <auto* Function>
  Operator& on(c10::DispatchKey key) {
    return add(key, torch::CppFunction(TORCH_FN(Function)));
  }

  Operator& add(c10::DispatchKey key, torch::CppFunction&& function);

  torch::Library& library_;
  std::string name_;
};

// The dispatcher's entry for the operator whose kernel is `Function`.
template <auto* Function>
const auto& dispatched(const char* name) {
  static const auto handle = c10::Dispatcher::singleton()
                                 .findSchemaOrThrow(name, "")
                                 .typed<std::remove_pointer_t<decltype(Function)>>();
  return handle;
}

// Calls an operator from its own autograd function.
template <auto* Function, typename... Arguments>
auto call_below_autograd(const char* name, const Arguments&... arguments) {
  const at::AutoDispatchBelowADInplaceOrView guard;
  return dispatched<Function>(name).call(arguments...);
}

}  // namespace npu_emu

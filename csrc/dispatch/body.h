// An operator's body is a plain function. This file gives every body the one form that Entry::run
// calls.
#pragma once

#include <ATen/core/boxing/KernelFunction.h>
#include <ATen/core/boxing/impl/make_boxed_from_unboxed_functor.h>
#include <ATen/core/stack.h>

#include <type_traits>
#include <utility>

#include "dispatch/named_arguments.h"
#include "judge/call.h"

namespace npu_emu {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;
using TensorPair = std::tuple<Tensor, Tensor>;
using TensorTriple = std::tuple<Tensor, Tensor, Tensor>;
using torch::jit::Stack;

// A compiler's tensor, or a subclass that makes its own calls.
inline bool is_wrapper(const Tensor& tensor) {
  return tensor.key_set().has_any(c10::python_ks |
                                  c10::DispatchKeySet(c10::DispatchKey::Functionalize));
}

// Whether the values can be read. A composite must ask, since its tensors may be a compiler's.
inline bool has_values(const Tensor& tensor) {
  return !tensor.is_meta() && !is_wrapper(tensor);
}

struct Body {
  // Replaces the arguments at the top of the stack by the results.
  void (*run)(Call& call, Stack& stack);
  size_t arity;

  // In place of `run` and `arity`, for a body that takes NamedArguments. It pushes the results.
  void (*run_by_name)(Call& call, const NamedArguments& given, Stack& stack) = nullptr;
};

namespace detail {

template <typename Parameter>
using Unboxed =
    c10::impl::ivalue_to_arg<typename c10::impl::decay_if_not_tensor<Parameter>::type, false>;

template <typename... Parameters, typename Function, size_t... Index>
void run_on_stack(Function function, Stack& stack, std::index_sequence<Index...> /*indices*/) {
  constexpr size_t kArity = sizeof...(Parameters);
  const auto run = [&] {
    return function(Unboxed<Parameters>::call(torch::jit::peek(stack, Index, kArity))...);
  };
  if constexpr (std::is_void_v<decltype(run())>) {
    run();
    torch::jit::drop(stack, kArity);
  } else {
    auto results = run();
    torch::jit::drop(stack, kArity);
    c10::impl::push_outputs<decltype(results), false>::call(std::move(results), &stack);
  }
}

template <auto* Function, typename Result, typename... Parameters>
Body body_of(Result (* /*signature*/)(Call&, Parameters...)) {
  const auto run = [](Call& call, Stack& stack) {
    const auto with_call = [&](Parameters... arguments) { return Function(call, arguments...); };
    run_on_stack<Parameters...>(with_call, stack, std::index_sequence_for<Parameters...>());
  };
  return {run, sizeof...(Parameters)};
}

template <auto* Function, typename Result>
Body body_of(Result (* /*signature*/)(Call&, const NamedArguments&)) {
  const auto run = [](Call& call, const NamedArguments& given, [[maybe_unused]] Stack& stack) {
    if constexpr (std::is_void_v<Result>) {
      Function(call, given);
    } else {
      c10::impl::push_outputs<Result, false>::call(Function(call, given), &stack);
    }
  };
  return {nullptr, 0, run};
}

template <auto* Function, typename Result, typename... Parameters>
Body body_of(Result (* /*signature*/)(Parameters...)) {
  const auto run = [](Call& call, Stack& stack) {
    call.conclude();
    run_on_stack<Parameters...>(Function, stack, std::index_sequence_for<Parameters...>());
  };
  return {run, sizeof...(Parameters)};
}

}  // namespace detail

// `Function` takes the schema's arguments, after a Call& if it makes checks of its own. Or it takes
// a Call& and NamedArguments.
template <auto* Function>
Body body_of() {
  return detail::body_of<Function>(Function);
}

}  // namespace npu_emu

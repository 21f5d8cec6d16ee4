// A boxed call's values.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "dispatch/boxed_tensors.h"

namespace npu_emu::device {

using c10::IValue;
using c10::OperatorHandle;

// Batch norm's schemas do not say that it writes its running statistics.
inline bool may_be_written(const c10::Argument& argument) {
  return is_written(argument) || argument.name().rfind("running_", 0) == 0;
}

// A call's arguments, at the top of its stack.
class Boxed {
 public:
  Boxed(const OperatorHandle& op, Stack& stack)
      : op(op), stack(stack), first_(stack.size() - op.schema().arguments().size()) {}

  const std::vector<c10::Argument>& arguments() const { return op.schema().arguments(); }
  size_t size() const { return arguments().size(); }
  IValue& operator[](size_t position) const { return stack[first_ + position]; }

  // Null if the schema has no such argument.
  IValue* find(std::string_view name) const {
    const auto position = op.schema().argumentIndexWithName(name);
    return position ? &(*this)[*position] : nullptr;
  }

  IValue& named(std::string_view name) const {
    return (*this)[op.schema().argumentIndexWithName(name).value()];
  }

  // The arguments before the call, and the results after it.
  c10::ArrayRef<IValue> values() const { return c10::ArrayRef<IValue>(stack).slice(first_); }

  template <typename Replace>
  void replace_all_tensors(const Replace& replace) const {
    for (size_t i = first_; i < stack.size(); ++i) replace_tensors(stack[i], replace);
  }

  // Replaces the arguments by these results.
  template <typename... Results>
  void give(Results... results) const {
    stack.resize(first_);
    (stack.emplace_back(std::move(results)), ...);
  }

  const OperatorHandle& op;
  Stack& stack;

 private:
  size_t first_;
};

inline std::vector<Tensor> written_tensors(const Boxed& call) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < call.size(); ++i) {
    if (!may_be_written(call.arguments()[i])) continue;
    for_each_tensor(call[i], [&](const Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

// A call on a compiler's tensors, or on a subclass, is not yet a call of the device.
inline bool has_only_plain_tensors(const Boxed& call) {
  bool is_plain = true;
  for (const IValue& value : call.values()) {
    for_each_tensor(value, [&](const Tensor& tensor) { is_plain &= !is_wrapper(tensor); });
  }
  return is_plain;
}

// Whether the call writes only the elements that an index argument names, as a cache update does.
inline bool writes_by_index(const Boxed& call) {
  return call.find("out") == nullptr &&
         std::any_of(call.arguments().begin(), call.arguments().end(),
                     [](const c10::Argument& argument) {
                       return argument.name() == "index" || argument.name() == "indices" ||
                              argument.name().starts_with("slot_");
                     });
}

// For a write by index, which either replaces what is there or sums into it.
inline bool accumulates(const Boxed& call) {
  const IValue* flag = call.find("accumulate");
  return flag != nullptr ? flag->toBool() : call.find("reduce") != nullptr;
}

}  // namespace npu_emu::device

// The tensors among a boxed call's values.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "dispatch/body.h"

namespace npu_emu::device {

using c10::IValue;
using c10::OperatorHandle;

inline bool is_list_of_tensors(const IValue& value) {
  return value.isList() && (value.isTensorList() || value.isOptionalTensorList());
}

template <typename Visit>
void for_each_tensor(const IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    for (const IValue& member : value.toListRef()) for_each_tensor(member, visit);
  }
}

// A list is copied, since the caller may still hold it.
template <typename Replace>
void replace_tensors(IValue& value, const Replace& replace) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = replace(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    c10::impl::GenericList members(value.toList().elementType());
    members.reserve(value.toListRef().size());
    for (IValue member : value.toListRef()) {
      replace_tensors(member, replace);
      members.push_back(std::move(member));
    }
    value = members;
  }
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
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

}  // namespace npu_emu::device

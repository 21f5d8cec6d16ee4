// The tensors in a boxed value, which may be a list.
#pragma once

#include "dispatch/body.h"

namespace npu_emu {

inline bool is_list_of_tensors(const c10::IValue& value) {
  return value.isList() && (value.isTensorList() || value.isOptionalTensorList());
}

template <typename Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    for (const c10::IValue& member : value.toListRef()) for_each_tensor(member, visit);
  }
}

inline std::vector<Tensor> all_tensors(c10::ArrayRef<c10::IValue> values) {
  std::vector<Tensor> tensors;
  for (const c10::IValue& value : values)
    for_each_tensor(value, [&](const Tensor& tensor) { tensors.push_back(tensor); });
  return tensors;
}

// A list is copied, since the caller may still hold it.
template <typename Replace>
void replace_tensors(c10::IValue& value, const Replace& replace) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) value = replace(value.toTensor());
  } else if (is_list_of_tensors(value)) {
    c10::impl::GenericList members(value.toList().elementType());
    members.reserve(value.toListRef().size());
    for (c10::IValue member : value.toListRef()) {
      replace_tensors(member, replace);
      members.push_back(std::move(member));
    }
    value = members;
  }
}

inline bool is_written(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

}  // namespace npu_emu

#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <string_view>

namespace npu_emu {

// A call's arguments, by their names in the schema. A long body takes this in place of a list of
// parameters, in which two swapped ints would compile.
class NamedArguments {
 public:
  NamedArguments(const c10::FunctionSchema& schema, c10::ArrayRef<c10::IValue> values)
      : schema_(schema), values_(values) {}

  // A name that a shared body reads, and the name that this schema has for that argument.
  using Renaming = std::pair<std::string_view, std::string_view>;

  // The list must outlive the result.
  NamedArguments renamed(c10::ArrayRef<Renaming> renamings) const {
    NamedArguments view = *this;
    view.renamings_ = renamings;
    return view;
  }

  c10::ArrayRef<c10::IValue> values() const { return values_; }

  const c10::IValue& operator[](std::string_view name) const {
    for (const auto& [in_body, in_schema] : renamings_) {
      if (name == in_body) name = in_schema;
    }
    const std::optional<int> position = schema_.argumentIndexWithName(name);
    TORCH_INTERNAL_ASSERT(position, schema_.name(), " has no argument ", name);
    return values_[*position];
  }

  const at::Tensor& tensor(std::string_view name) const { return (*this)[name].toTensor(); }
  int64_t integer(std::string_view name) const { return (*this)[name].toInt(); }
  double real(std::string_view name) const { return (*this)[name].toDouble(); }
  bool flag(std::string_view name) const { return (*this)[name].toBool(); }
  std::string_view text(std::string_view name) const { return (*this)[name].toStringView(); }

  // For an argument that may be None.
  template <typename Value = at::Tensor>
  std::optional<Value> optional(std::string_view name) const {
    return (*this)[name].template toOptional<Value>();
  }

 private:
  const c10::FunctionSchema& schema_;
  c10::ArrayRef<c10::IValue> values_;
  c10::ArrayRef<Renaming> renamings_;
};

}  // namespace npu_emu

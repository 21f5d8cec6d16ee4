// The checks that follow from a declaration, made before any body runs.
#pragma once

#include <ATen/core/function_schema.h>

#include "dispatch/declaration.h"

namespace npu_emu {

// False if the storage was freed or shrunk under the tensor.
bool fits_its_storage(const Tensor& tensor);

// Finds each argument that a declaration names in its schema, once.
class Arguments {
 public:
  Arguments(const Traits& traits, const c10::FunctionSchema& schema);

  // Every tensor is a dense CPU or meta one. `values` has one for each argument of the schema.
  void check_dense(const c10::IValue* values) const;

  // As torch_npu's own functions do: refuses CPU tensors, and makes new ones on the current card.
  void require_device(c10::IValue* values) const;

  // Applies what is not emulated, then the aliases and the dtype rules.
  void judge(Call& call, c10::IValue* values) const;

  // Leaves the arguments that the body takes at the top of the stack.
  void drop_unused(Stack& stack) const;

 private:
  struct Slot {
    const char* name;
    size_t position;
    std::vector<Alias> aliases = {};
    std::optional<size_t> told_by = {};  // the position of the argument that tells its dtype
  };

  void check_dense(const char* name, const Tensor& tensor, const c10::IValue* values) const;
  Dtype read(Call& call, const std::optional<Slot>& slot, c10::IValue* values) const;
  void check_lists(Call& call, const c10::IValue* values) const;
  void check_defaults(Call& call, const c10::IValue* values) const;
  void read_dtype_numbers(Call& call, c10::IValue* values) const;
  void check_gaps(Call& call, c10::ArrayRef<Dtype> given) const;
  void check_unlisted(Call& call, c10::ArrayRef<Dtype> given) const;

  const Traits& traits_;
  const c10::FunctionSchema& schema_;
  std::vector<Slot> tensors_;                // the first decides where the result lives
  std::vector<Slot> lists_;                  // of tensors that an opaque body reads
  std::vector<std::optional<Slot>> judged_;  // one for each argument of the rules
  std::vector<Slot> not_emulated_;
  std::vector<size_t> dropped_;
  std::vector<Slot> torch_npu_dtypes_;  // dtype arguments, and tensors that have rules
};

}  // namespace npu_emu

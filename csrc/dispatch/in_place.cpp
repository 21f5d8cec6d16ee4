#include "dispatch/in_place.h"

#include <ATen/MemoryOverlap.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>
#include <torch/csrc/autograd/VariableTypeUtils.h>

namespace npu_emu {
namespace {

Tensor contiguous_copy(const Tensor& tensor) {
  return tensor.clone(at::MemoryFormat::Contiguous);
}

const Operator kOpaqueCopy("_opaque_copy");

}  // namespace

// torch has one functionalization in C++ and one in Python.
bool is_traced(const Tensor& tensor) {
  return tensor.key_set().has(c10::DispatchKey::Functionalize) ||
         c10::impl::TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::FUNCTIONAL);
}

Tensor opaque_copy(const Tensor& tensor) {
  return kOpaqueCopy.call(tensor);
}

void check_may_store(const Tensor& argument, const Tensor& result) {
  check_may_update(argument);
  at::assert_no_internal_overlap(argument);
  torch::autograd::check_inplace(argument, argument.requires_grad() || result.requires_grad());
}

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<contiguous_copy>("_opaque_copy(Tensor x) -> Tensor").gradient(Gradient::kDetached));
}

}  // namespace npu_emu

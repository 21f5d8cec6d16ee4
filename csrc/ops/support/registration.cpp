#include "ops/support/registration.h"

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

#include <cstring>

namespace npu_emu {

// Claims the namespace. Each operator's file adds its own fragment.
TORCH_LIBRARY(npu_emu, library) {
  static_cast<void>(library);
}

Operator::Operator(torch::Library& library, const char* schema)
    : library_(library), name_(schema, std::strcspn(schema, "(")) {
  library_.def(schema, {at::Tag::pt2_compliant_tag});
}

Operator& Operator::without_gradient() {
  return add(c10::DispatchKey::Autograd, torch::CppFunction::makeFallthrough());
}

Operator& Operator::with_missing_gradient() {
  return add(c10::DispatchKey::Autograd, torch::autograd::basicAutogradNotImplementedFallback());
}

Operator& Operator::mutating() {
  add(c10::DispatchKey::Conjugate, torch::CppFunction::makeFallthrough());
  return add(c10::DispatchKey::Negative, torch::CppFunction::makeFallthrough());
}

Operator& Operator::add(c10::DispatchKey key, torch::CppFunction&& function) {
  library_.impl(name_.c_str(), torch::dispatch(key, std::move(function)));
  return *this;
}

}  // namespace npu_emu

// A declaration says everything about an operator, in the block that ends the file of its body:
//
//   TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
//     define(m, declare<scale>("scale(Tensor x, Tensor factor) -> Tensor")
//                   .device_call("aclnnScale")
//                   .accepts(kA2, {{"x", kFloats}, {"factor", same_as("x")}}));
//   }
//
// Note [One body for CPU and Meta]
// A body checks its arguments, allocates its result, and launches the kernel if the call `computes`
// it. So both devices make the same checks, and a compiled graph makes them again at every call,
// on the product that is current then. Bodies see only dense CPU or meta tensors.
//
// Note [Mutating operators]
// torch.compile cannot handle a custom operator that returns the argument it wrote to. So the
// public operator is a composite: it calls a private one that returns nothing.
#pragma once

#include <torch/library.h>

#include <atomic>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dispatch/body.h"

namespace npu_emu {

enum class Gradient : uint8_t {
  kNone,          // the results never require a gradient
  kDetached,      // as kNone, for floating-point results; a forward-mode tangent is refused
  kWarns,         // an inference operator: arguments may require grad; backward warns
  kForbidden,     // no argument may require a gradient
  kSameOperator,  // the first argument's gradient is this operator on the incoming gradient
  kRaises,        // arguments may require a gradient, and backward raises. The default
  kOfFormula,     // see differentiable
  kByBackward,    // see with_backward
  kOwn,           // see differentiated_by
};

// The gradients of the first arguments, from the gradient of the first result.
using Backward = std::vector<Tensor> (*)(const Stack& arguments, const Stack& results,
                                         const Tensor& incoming);

// Dtypes that these products may take together, but we do not.
struct Gap {
  Products products;
  std::vector<ArgumentRule> by_name;
  std::string_view limit = {};  // why we refuse them; empty if they are just not emulated
};

// The device has another call for some values of an argument.
struct OtherCall {
  std::string_view argument;
  bool (*applies)(const c10::IValue& value);
  const char* name;
};

// What a declaration has said.
struct Traits {
  // A private operator counts if it is reported as a function of torch_npu.
  bool is_of_torch_npu() const { return !torch_npu_doc.empty() || rules.name.starts_with("npu_"); }

  // Its ScalarType arguments are registered as ints, which also take torch_npu's dtype numbers.
  bool takes_dtype_numbers() const { return !torch_npu_doc.empty() || takes_narrow_floats; }

  std::string schema;
  Body body;
  Rules rules;
  std::vector<std::pair<std::string_view, std::string_view>>
      renamed;  // in the rules, in the schema
  std::vector<std::pair<std::string_view, Alias>> aliases;
  std::vector<std::pair<std::string_view, std::string_view>> carriers;  // see carries
  std::vector<std::string_view> not_emulated;
  std::vector<std::string_view> ignored;
  std::vector<std::string_view> on_host;
  std::vector<Gap> gaps;
  std::optional<OtherCall> other_call;
  bool takes_narrow_floats = false;
  bool lists_every_dtype = false;
  bool lacks_gradient_here = false;
  bool in_atb = false;
  bool also_takes_self = false;
  bool follows = false;
  bool is_composite = false;
  Gradient gradient = Gradient::kRaises;
  Body differentiable_body{};
  Backward backward = nullptr;
  std::string_view torch_npu_doc;  // empty unless this is a function of torch_npu
};

class Declaration {
 public:
  Declaration(const std::string& schema, Body body);

  // The name that refusals give. Without one they carry no error code of the device's.
  Declaration& device_call(const char* name, int code_of_shape_errors = kInvalidParameter);

  Declaration& device_call_if(std::string_view argument, bool (*applies)(const c10::IValue&),
                              const char* name);

  // Adds a combination of dtypes that works. See Rules::accept.
  Declaration& accepts(Products products, std::initializer_list<ArgumentRule> by_name = {});

  // Takes bfloat16 out of the rows so far, for the cards that lack it.
  Declaration& bfloat16_only_on_cards_that_have_it();

  // Without this, a function of torch_npu does not emulate floats of 8 or 4 bits.
  Declaration& takes_narrow_floats();

  // If the tensor is uint8, the dtype argument `told_by` says which narrow float it carries.
  Declaration& carries(std::string_view tensor, std::string_view told_by);

  // Without this, 950 may take more dtypes than the rows of a torch_npu function list. Those are
  // then not emulated, where the other products refuse them. For a first argument in a narrow
  // float, the rows are always complete.
  Declaration& lists_every_dtype();

  // Takes these products out of the rows so far. They refuse the operator in these words.
  Declaration& retired_on(Products products, std::string_view reason);

  // Ends these products' refusals of the argument's dtype with a way out.
  Declaration& advises(Products products, std::string_view argument, std::string_view text);

  Declaration& advises_if_lacking(std::string_view text);

  // Judges one dtype of the argument as another. For a dtype argument, the body gets that other
  // dtype too.
  Declaration& reads(std::string_view argument, c10::ArrayRef<Alias> aliases);

  // These arguments must be left at their defaults, and the body does not take them.
  Declaration& does_not_emulate(std::initializer_list<std::string_view> arguments);

  // These arguments may have any value, and the body does not take them either.
  Declaration& ignores(std::initializer_list<std::string_view> arguments);

  // These tensors may be on the CPU while the others are on the device.
  Declaration& on_host(std::initializer_list<std::string_view> arguments);

  // A call whose named arguments all have such dtypes is not emulated, whatever the others are.
  Declaration& does_not_emulate(Products products, std::initializer_list<ArgumentRule> by_name);

  // Refuses a call whose named arguments all have such dtypes. The limit is ours, so the refusal
  // has no error code.
  Declaration& refuses(Products products, std::initializer_list<ArgumentRule> by_name,
                       std::string_view reason);

  // Adds the overload NAME.self, whose first argument is named as in torch_npu's own schema.
  Declaration& also_takes_self();

  // Takes over the rules of an operator that was defined earlier. An argument of those rules
  // that this schema has no dtype for counts as left out.
  Declaration& follows(std::string_view other);

  // The schema has another name for this argument of the rules.
  Declaration& renames(std::string_view argument, std::string_view in_schema);

  // The name in reports and on the coverage page, for a private part of a public operator.
  Declaration& reported_as(const char* name);

  // The body only calls other operators, and gets their gradients. Compilers trace it away, so
  // its own checks must not depend on the product.
  Declaration& composite();

  Declaration& gradient(Gradient kind);

  // The card may have a gradient, so backward raises NotImplementedError.
  Declaration& does_not_emulate_gradient();

  // `Function` runs in place of the body when the first argument needs a gradient, which no other
  // may. See with_gradient.
  template <auto* Function>
  Declaration& differentiated_by() {
    traits_.differentiable_body = body_of<Function>();
    return gradient(Gradient::kOwn);
  }

  // `Formula` gives the first result from the body's arguments, in differentiable ATen operators.
  // Backward runs it again, so only the arguments are kept.
  template <auto* Formula>
  Declaration& differentiable() {
    traits_.differentiable_body = body_of<Formula>();
    return gradient(Gradient::kOfFormula);
  }

  Declaration& with_backward(Backward backward);

  // Also makes it torch.ops.atb.NAME.
  Declaration& in_atb();

  // Also makes it torch_npu.NAME and torch.ops.npu.NAME, with this docstring.
  Declaration& in_torch_npu(std::string_view doc);

  const Traits& traits() const { return traits_; }

 private:
  Traits traits_;
};

template <auto* Function>
Declaration declare(const std::string& schema) {
  return {schema, body_of<Function>()};
}

// Registers the operator in torch.ops.npu_emu, with its kernels for CPU, Meta, autograd and vmap.
// The code is in registry.cpp.
void define(torch::Library& library, const Declaration& declaration);

struct Entry;

// Calls one of our operators, by a name such as "quantize" or "fill_.Scalar". It looks the name up
// at the first call, so the operator may be defined later, or in another file.
class Operator {
 public:
  constexpr explicit Operator(std::string_view name) : name_(name) {}

  // Goes through the dispatcher. Arguments go in the order of the schema, up to its defaults.
  template <typename Result = Tensor, typename... Arguments>
  Result call(const Arguments&... arguments) const {
    Stack stack;
    stack.reserve(sizeof...(arguments));
    (stack.emplace_back(arguments), ...);
    dispatch(stack);
    if constexpr (std::is_same_v<Result, Stack>) {
      return stack;
    } else if constexpr (std::is_same_v<Result, TensorPair>) {
      return {std::move(stack[0]).toTensor(), std::move(stack[1]).toTensor()};
    } else if constexpr (!std::is_void_v<Result>) {
      return std::move(stack[0]).toTensor();
    }
  }

  // As `call`, for arguments that are boxed already. The results replace them.
  void dispatch(Stack& stack) const;

 private:
  std::string_view name_;
  mutable std::atomic<const Entry*> entry_{nullptr};
};

}  // namespace npu_emu

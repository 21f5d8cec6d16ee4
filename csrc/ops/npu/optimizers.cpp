// npu_apply_adam and npu_apply_adam_w. They read and update the tensors of `out`.
#include <cmath>

#include "dispatch/in_place.h"
#include "ops/npu/fused.h"

namespace npu_emu {
namespace {

// One step, on float32 copies of the state.
class AdamStep {
 public:
  AdamStep(Call& call, const NamedArguments& given) : given_(given), grad_(given.tensor("grad")) {
    check_rank(call, "grad", grad_, 0);
    for (const char* name : {"var", "m", "v"}) {
      check_shape(call, name, given.tensor(name), grad_.sym_sizes());
      check_writable(call, name, given.tensor(name));
    }
    results = {allocate_like(grad_), allocate_like(grad_), allocate_like(grad_)};
  }

  // The device first rounds each number to the tensors' dtype.
  double number(std::string_view name) const {
    return grad_.new_empty({}, at::kDouble)
        .fill_(given_[name].toScalar())
        .to(grad_.scalar_type())
        .item<double>();
  }

  Tensor first_moment(const Tensor& before, const Tensor& g) const {
    return f32(before).mul(number("beta1")).add_(g, 1 - number("beta1"));
  }
  Tensor second_moment(const Tensor& g) const {
    return f32(given_.tensor("v")).mul(number("beta2")).addcmul_(g, g, 1 - number("beta2"));
  }

  TensorTriple give(const Tensor& var, const Tensor& m, const Tensor& v) const {
    return {std::get<0>(results).copy_(var), std::get<1>(results).copy_(m),
            std::get<2>(results).copy_(v)};
  }

  TensorTriple results;

 private:
  const NamedArguments& given_;
  const Tensor& grad_;
};

bool is_set(const NamedArguments& given, std::string_view name) {
  return given.optional<bool>(name).value_or(false);
}

// beta1_power and beta2_power are those of the previous step.
TensorTriple adam_w_step(Call& call, const NamedArguments& given) {
  call.emulate_only_if(kEveryProduct, !is_set(given, "amsgrad"), "amsgrad is not emulated");
  const AdamStep step(call, given);
  if (!call.computes(given.tensor("grad"))) return step.results;
  const Tensor g = f32(given.tensor("grad")).mul(is_set(given, "maximize") ? -1 : 1);
  const Tensor m = step.first_moment(given.tensor("m"), g);
  const Tensor v = step.second_moment(g);
  const double rate = step.number("lr");
  const Tensor root = v.div(1 - step.number("beta2_power") * step.number("beta2")).sqrt_();
  const Tensor change = m.mul(rate / (1 - step.number("beta1_power") * step.number("beta1")))
                            .div_(root.add_(step.number("epsilon")));
  return step.give(
      f32(given.tensor("var")).mul(1 - rate * step.number("weight_decay")).sub_(change), m, v);
}

// beta1_power and beta2_power are those of this step.
TensorTriple adam_step(Call& call, const NamedArguments& given) {
  const AdamStep step(call, given);
  if (!call.computes(given.tensor("grad"))) return step.results;
  const Tensor g = f32(given.tensor("grad"));
  const Tensor m = step.first_moment(given.tensor("m"), g);
  const Tensor v = step.second_moment(g);
  const double rate = step.number("lr") * std::sqrt(1 - step.number("beta2_power")) /
                      (1 - step.number("beta1_power"));
  const Tensor direction = is_set(given, "use_nesterov") ? step.first_moment(m, g) : m;
  return step.give(
      f32(given.tensor("var")).sub(direction.mul(rate).div_(v.sqrt().add_(step.number("epsilon")))),
      m, v);
}

// The private operator takes the three tensors of `out` in the place of that list.
template <const Operator& Step>
TensorTriple update_state(Call& call, const NamedArguments& given) {
  const std::vector<Tensor> out = given["out"].toTensorVector();
  call.require(out.size() == 3, "out has ", out.size(), " tensors, expected var, m and v");
  call.conclude();
  Stack stack(given.values().begin(), given.values().end() - 1);
  stack.insert(stack.end(), out.begin(), out.end());
  Step.dispatch(stack);
  for (size_t i = 0; i < 3; ++i) check_may_store(out[i], stack[i].toTensor());
  for (size_t i = 0; i < 3; ++i) store_in(out[i], stack[i].toTensor());
  return {out[0], out[1], out[2]};
}

TensorTriple refuse_without_state(Call& call, const NamedArguments& /*given*/) {
  call.require(false, "out is not given, expected out=(var, m, v)", Fix{"Pass out=(var, m, v)."});
  return {};
}

const Operator kAdamWStep("_apply_adam_w");
const Operator kAdamStep("_apply_adam");

// `arguments` is a schema's text between its brackets.
template <auto* Body, const Operator& Step>
void define_optimizer(torch::Library& m, const char* name, const std::string& arguments,
                      std::string_view ignored, std::string_view doc) {
  const std::string results = ") -> (Tensor, Tensor, Tensor)";
  const std::string part = std::string(name).substr(std::string_view("npu").size());
  define(m, declare<Body>(part + "(" + arguments + ", Tensor var, Tensor m, Tensor v" + results)
                .accepts(kEveryProduct, {{"grad", kFloats},
                                         {"var", same_as("grad")},
                                         {"m", same_as("grad")},
                                         {"v", same_as("grad")}})
                .bfloat16_only_on_cards_that_have_it()
                .ignores({ignored})
                .reported_as(name));
  define(m, declare<update_state<Step>>(
                c10::str(name, ".out(", arguments, ", *, Tensor(a!)[] out", results))
                .ignores({ignored})
                .composite()
                .in_torch_npu(doc));
  define(m, declare<refuse_without_state>(c10::str(name, "(", arguments, results))
                .composite()
                .in_torch_npu(doc));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define_optimizer<adam_w_step, kAdamWStep>(
      m, "npu_apply_adam_w",
      "Scalar beta1_power, Scalar beta2_power, Scalar lr, Scalar weight_decay, Scalar beta1, "
      "Scalar beta2, Scalar epsilon, Tensor grad, Tensor? max_grad_norm, bool? amsgrad, "
      "bool? maximize",
      /*ignored=*/"max_grad_norm",
      "Take a step of AdamW on ``out=(var, m, v)``. The powers are those of the step before.");

  define_optimizer<adam_step, kAdamStep>(
      m, "npu_apply_adam",
      "Scalar beta1_power, Scalar beta2_power, Scalar lr, Scalar beta1, Scalar beta2, "
      "Scalar epsilon, Tensor grad, bool? use_locking, bool? use_nesterov",
      /*ignored=*/"use_locking",
      "Take a step of Adam on ``out=(var, m, v)``. The powers are those of this step.");
}

}  // namespace npu_emu

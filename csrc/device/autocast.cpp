// Autocast by CUDA's lists, which torch's header has as macros.
#include <ATen/autocast_mode.h>

#include "device/bridge/conditions.h"
#include "device/bridge/registration.h"
#include "judge/active_recorders.h"

namespace npu_emu::device {
namespace {

constexpr at::DeviceType kNpu = at::kPrivateUse1;

// A policy gives the dtype to which the arguments are cast, if any.
using Policy = std::optional<Dtype> (*)(const Boxed& call);

// torch has asked the running product whether it has bfloat16. On a product that lacks it, torch
// would have turned autocast off.
void note_other_path() {
  const ActiveRecorders recorders;
  const Products lacking = recorders.judged_products() & products_without(Capability::kBFloat16);
  if (!recorders.empty() && !lacking.empty())
    recorders.record({Kind::kCardQuery, "autocast", Reason::plain(""), {}}, lacking);
}

std::optional<Dtype> lower_precision(const Boxed& /*call*/) {
  const Dtype dtype = at::autocast::get_autocast_dtype(kNpu);
  if (dtype == at::kBFloat16) note_other_path();
  return dtype;
}

std::optional<Dtype> in_float32(const Boxed& /*call*/) {
  return at::kFloat;
}

std::optional<Dtype> float32_result(const Boxed& call) {
  IValue& dtype = call.named("dtype");
  if (dtype.isNone() && at::autocast::is_eligible(call[0].toTensor(), kNpu)) dtype = at::kFloat;
  return std::nullopt;
}

std::optional<Dtype> widest(const Boxed& call) {
  Dtype dtype = at::autocast::get_autocast_dtype(kNpu);
  for (const IValue& value : call.values()) {
    for_each_tensor(value, [&](const Tensor& tensor) {
      dtype = at::autocast::prioritize(dtype, tensor, kNpu);
    });
  }
  return dtype;
}

// Tracing by a compiler is no real call, so it is not refused. A run that keeps going computes in
// float32.
std::optional<Dtype> refused_as_unsafe(const Boxed& call) {
  if (!is_wrapper(call[0].toTensor())) {
    refuse_call("aten::binary_cross_entropy", kEveryProduct,
                "binary_cross_entropy and BCELoss are unsafe to autocast. Pass the logits to "
                "binary_cross_entropy_with_logits or BCEWithLogitsLoss",
                "Drop the sigmoid, and use binary_cross_entropy_with_logits.");
  }
  return at::kFloat;
}

bool is_left_alone(std::string_view name) {
  return name == "linalg_vecdot" || name == "vdot" || name == "rms_norm" ||
         name.find("upsample_") != std::string_view::npos;
}

// The names are spelled as in torch's macros, such as "pow, Scalar".
void add_policy(std::initializer_list<std::string> names, Policy policy) {
  for (std::string name : names) {
    if (is_left_alone(name)) continue;
    if (const size_t comma = name.find(','); comma != std::string::npos)
      name.replace(comma, 2, ".");
    add_kernel(find_operator("aten::" + name), {Key::AutocastPrivateUse1},
               [policy](const OperatorHandle& op, Stack& stack) {
                 const c10::impl::ExcludeDispatchKeyGuard no_autocast(Key::AutocastPrivateUse1);
                 const Boxed call(op, stack);
                 if (const std::optional<Dtype> dtype = policy(call)) {
                   call.replace_all_tensors([&](const Tensor& tensor) {
                     return at::autocast::cached_cast(*dtype, tensor, kNpu);
                   });
                 }
                 op.callBoxed(stack);
               });
  }
}

}  // namespace

void register_autocast() {
  add_fallback(Key::AutocastPrivateUse1, nullptr);
#define NAME(...) #__VA_ARGS__,
  add_policy({AT_FORALL_LOWER_PRECISION_FP(NAME)}, lower_precision);
  add_policy({AT_FORALL_FP32(NAME)}, in_float32);
  add_policy({AT_FORALL_FP32_SET_OPT_DTYPE(NAME)}, float32_result);
  add_policy({AT_FORALL_PROMOTE(NAME)}, widest);
#undef NAME
  add_policy({"norm, Scalar", "norm, ScalarOpt_dim"}, in_float32);
  add_policy({"binary_cross_entropy"}, refused_as_unsafe);
}

}  // namespace npu_emu::device

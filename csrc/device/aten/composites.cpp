// Composites that the device has kernels for. Each is judged whole, and nothing inside it is.
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice_native.h>

#include "device/aten/backward.h"
#include "device/aten/kernels.h"
#include "device/aten/recipes.h"
#include "device/aten/widening.h"

namespace npu_emu::device {
namespace {

// Others make no call of the device.
bool has_only_plain_tensors(const Boxed& call) {
  bool is_plain = true;
  for (const IValue& value : call.values()) {
    for_each_tensor(value, [&](const Tensor& tensor) { is_plain &= !is_wrapper(tensor); });
  }
  return is_plain;
}

void one_hot(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  if (leading_dtype(call) != at::kInt) return run_composite(op, stack);
  run_widened(call, {kI32, at::kLong, at::kInt}, [&] { run_composite(op, stack); });
}

// For vectors it reaches operators that take no mix of dtypes.
void matmul(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  const Dtype first = call[0].toTensor().scalar_type();
  const Dtype second = call[1].toTensor().scalar_type();
  if (first == second || !kFloats.contains(first) || !kFloats.contains(second))
    return run_composite(op, stack);
  run_widened(call, {kF16 | kBF16, at::kFloat, first}, [&] { run_composite(op, stack); });
}

void attention(const OperatorHandle& op, Stack& stack) {
  const FullPrecision in_float32;
  mark_nodes_of([&] {
    run_composite(op, stack);
    return stack.back().toTensor();
  });
}

auto* runner_for(std::string_view family) {
  if (family == "matmul") return matmul;
  if (family == "one_hot") return one_hot;
  return family == "scaled_dot_product_attention" ? attention : run_composite;
}

}  // namespace

void register_composite(const OperatorHandle& op) {
  const bool is_implicit = op.hasKernelForDispatchKey(Key::CompositeImplicitAutograd);
  if (!is_implicit && !op.hasKernelForDispatchKey(Key::CompositeExplicitAutograd) &&
      !op.hasKernelForDispatchKey(Key::CompositeExplicitAutogradNonFunctional)) {
    return;
  }
  const std::string spelling = c10::toString(op.operator_name());
  const AtenName name(spelling);
  if (rows_of_overload(name).empty() && !is_judged_whole(name)) return;
  const auto judge = std::make_shared<Judge>(op.schema());
  if (!judge->has_rules()) return;
  const Kernel kernel = [judge, run = runner_for(name.family)](const OperatorHandle& op,
                                                               Stack& stack) {
    const Boxed call(op, stack);
    if (!has_only_plain_tensors(call)) return run(op, stack);
    (*judge)(call);
    const Unjudged parts;
    run(op, stack);
  };
  add_kernel(op, {Key::PrivateUse1}, kernel);
  if (is_implicit) add_kernel(op, {Key::AutogradPrivateUse1}, kernel);
}

// torch's formulas for these gradients would work in 16 bits, so autograd itself gets float32.
void register_wide_gradients() {
  for (const char* name : {"aten::nll_loss_forward", "aten::nll_loss2d_forward", "aten::prod",
                           "aten::prod.dim_int", "aten::binary_cross_entropy_with_logits"}) {
    const OperatorHandle handle = find_operator(name);
    add_kernel(
        handle, {Key::AutogradPrivateUse1},
        [judge = std::make_shared<Judge>(handle.schema())](const OperatorHandle& op, Stack& stack) {
          const Boxed call(op, stack);
          const Dtype dtype = leading_dtype(call);
          const auto record = [&] { op.callBoxedForDispatchKey(Key::Autograd, stack); };
          if (!is_all_16_bit(call) || !call[0].toTensor().requires_grad() ||
              !has_only_plain_tensors(call))
            return record();
          (*judge)(call);
          const Unjudged parts;
          run_widened(call, {{dtype}, at::kFloat, dtype}, record);
        });
  }
}

// Without this, attention would always take torch's slow path.
void register_attention_choice() {
  at::native::_fused_sdp_choice_stub.set_privateuse1_dispatch_ptr(
      at::native::_fused_sdp_choice_cpp);
}

}  // namespace npu_emu::device

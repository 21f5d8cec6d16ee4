// Composites that the device has kernels for. Each is judged whole, and nothing inside it is.
#include <ATen/ops/dropout.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include <map>

#include "device/aten/attention.h"
#include "device/aten/kernels.h"
#include "device/aten/widening.h"
#include "dispatch/warnings.h"
#include "rules/options.h"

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

void in_float32(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  const Dtype dtype = leading_dtype(call);
  if (!is_all_16_bit(call)) return run_composite(op, stack);
  run_widened(call, {{dtype}, at::kFloat, dtype}, [&] { run_composite(op, stack); });
}

void judge_lstm_backward(const Tensor& /*gradient*/) {
  refuse_call("aten::lstm", (k310P | k910) - products_with(Option::kJitCompile),
              "this card has no backward for an LSTM with jit_compile=False");
}

void lstm(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  IValue& dropout = call.named("dropout");
  if (dropout.toDouble() > 0 && call.named("train").toBool() &&
      call.named("num_layers").toInt() > 1) {
    warn_once(
        "A stacked LSTM ignores its dropout on the NPU. Put a Dropout between LSTMs of one layer.");
  }
  dropout = 0.0;
  in_float32(op, stack);
  for (const IValue& result : call.values()) {
    const Tensor& tensor = result.toTensor();
    if (tensor.requires_grad() && !is_wrapper(tensor)) tensor.register_hook(judge_lstm_backward);
  }
}

// The parts of torch's backward take no complex signal on the device, but stft's own does.
void stft(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  const Tensor signal = call[0].toTensor();
  const bool is_usual = call.named("onesided") != true && call.named("return_complex") != false;
  if (!signal.is_complex() || !signal.requires_grad() || !is_usual) return run_composite(op, stack);
  call.named("onesided") = false;
  call.named("return_complex") = true;
  const auto spectrum_of = [&](const Tensor& part) {
    Stack arguments = call.values().vec();
    arguments[0] = part;
    run_composite(op, arguments);
    return arguments[0].toTensor();
  };
  call.give(
      spectrum_of(at::real(signal)).add(spectrum_of(at::imag(signal)), c10::complex<double>(0, 1)));
}

using Runner = void (*)(const OperatorHandle&, Stack&);

Runner runner_for(std::string_view family) {
  static const std::map<std::string_view, Runner> runners{
      {"matmul", matmul},
      {"one_hot", one_hot},
      {"lstm", lstm},
      {"stft", stft},
      {"gru", in_float32},
      {"conv_tbc_backward", in_float32},
      {"inverse", in_float32},
      {"linalg_cholesky", in_float32},
      {"scaled_dot_product_attention", run_attention},
  };
  const auto found = runners.find(family);
  return found == runners.end() ? run_composite : found->second;
}

// The device computes it as a mean, and so the mean's row holds.
bool pools_to_one(std::string_view family, const Boxed& call) {
  if (family != "adaptive_avg_pool2d" || call.find("out") != nullptr) return false;
  return call.named("output_size").toIntVector() == std::vector<int64_t>{1, 1};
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
  if (!judge->has_rules() && !is_judged_whole(name)) return;
  const Kernel kernel = [judge, family = std::string(name.family), run = runner_for(name.family)](
                            const OperatorHandle& op, Stack& stack) {
    const Boxed call(op, stack);
    if (!has_only_plain_tensors(call) || pools_to_one(family, call)) return run(op, stack);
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

// torch's own would draw its mask in another way than dropout does.
void register_dropout_in_place() {
  add_kernel(find_operator("aten::dropout_"), kWithAutograd,
             [](const OperatorHandle& op, Stack& stack) {
               const Boxed call(op, stack);
               const Tensor x = call[0].toTensor();
               const Tensor dropped = at::dropout(x, call[1].toDouble(), call[2].toBool());
               const Unjudged part;
               call.give(dropped.is_same(x) ? x : x.copy_(dropped));
             });
}

}  // namespace npu_emu::device

#include "device/recipes/whole_calls.h"

#include <ATen/ops/dropout.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "device/bridge/registration.h"
#include "device/recipes/widening.h"

namespace npu_emu::device {

void run_one_hot(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  if (leading_dtype(call) != at::kInt) return run_composite(op, stack);
  run_widened(call, {kI32, at::kLong, at::kInt}, [&] { run_composite(op, stack); });
}

// For vectors, torch's matmul calls operators that refuse mixed dtypes.
void run_matmul(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  const Dtype first = call[0].toTensor().scalar_type();
  const Dtype second = call[1].toTensor().scalar_type();
  if (first == second || !kFloats.contains(first) || !kFloats.contains(second))
    return run_composite(op, stack);
  run_widened(call, {kF16 | kBF16, at::kFloat, first}, [&] { run_composite(op, stack); });
}

void run_in_float32(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  const Dtype dtype = leading_dtype(call);
  if (!is_all_16_bit(call)) return run_composite(op, stack);
  run_rounding_once(call, dtype, [&] { run_composite(op, stack); });
}

// The parts of torch's backward take no complex signal on the device, but stft's own does.
void run_stft(const OperatorHandle& op, Stack& stack) {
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

// torch's dropout_ would draw its mask in another way than dropout does.
void register_dropout_in_place() {
  add_kernel("aten::dropout_", kWithAutograd, [](const Boxed& call) {
    const Tensor x = call[0].toTensor();
    const Tensor dropped = at::dropout(x, call[1].toDouble(), call[2].toBool());
    const Unjudged part;
    call.give(dropped.is_same(x) ? x : x.copy_(dropped));
  });
}

}  // namespace npu_emu::device

// LSTM and GRU. On any device but the CPU, torch asks for fused cells.
#include "device/bridge/conditions.h"
#include "device/bridge/other_numbers.h"
#include "device/bridge/registration.h"
#include "device/recipes/whole_calls.h"
#include "judge/warnings.h"
#include "rules/options.h"

namespace npu_emu::device {
namespace {

Tensor gates_of(const Boxed& call, std::string_view gates, std::string_view bias) {
  const Tensor& sums = call.named(gates).toTensor();
  const auto given = call.named(bias).toOptional<Tensor>();
  return given && given->defined() ? sums.add(*given) : sums;
}

// The cells are made of differentiable operators, so their workspaces are never read.
void lstm_cell(const Boxed& call) {
  const std::vector<Tensor> gates = gates_of(call, "hidden_gates", "hidden_bias")
                                        .add(gates_of(call, "input_gates", "input_bias"))
                                        .chunk(4, 1);
  const Tensor state = gates[1]
                           .sigmoid()
                           .mul(call.named("cx").toTensor())
                           .add(gates[0].sigmoid().mul(gates[2].tanh()));
  call.give(gates[3].sigmoid().mul(state.tanh()), state, state.new_empty({0}));
}

void gru_cell(const Boxed& call) {
  const std::vector<Tensor> input = gates_of(call, "input_gates", "input_bias").chunk(3, 1);
  const std::vector<Tensor> hidden = gates_of(call, "hidden_gates", "hidden_bias").chunk(3, 1);
  const Tensor reset = hidden[0].add(input[0]).sigmoid();
  const Tensor update = hidden[1].add(input[1]).sigmoid();
  const Tensor proposal = input[2].add(hidden[2].mul(reset)).tanh();
  call.give(call.named("hx").toTensor().sub(proposal).mul(update).add(proposal),
            proposal.new_empty({0}));
}

void judge_lstm_backward(const Tensor& /*gradient*/) {
  refuse_call("aten::lstm",
              products_without(Capability::kLstmBackward) - products_with(Option::kJitCompile),
              "this card has no backward for an LSTM with jit_compile=False",
              "Train with torch.npu.set_compile_mode(jit_compile=True).");
}

}  // namespace

void run_lstm(const OperatorHandle& op, Stack& stack) {
  const Boxed call(op, stack);
  IValue& dropout = call.named("dropout");
  if (dropout.toDouble() > 0 && call.named("train").toBool() &&
      call.named("num_layers").toInt() > 1) {
    note_other_numbers(call, kEveryProduct, "A stacked LSTM ignores its dropout on the card.",
                       "Put a Dropout between LSTMs of one layer.");
    warn_once(
        "A stacked LSTM ignores its dropout on the NPU. Put a Dropout between LSTMs of one layer.");
  }
  dropout = 0.0;
  run_in_float32(op, stack);
  for (const IValue& result : call.values()) {
    const Tensor& tensor = result.toTensor();
    if (tensor.requires_grad() && !is_wrapper(tensor)) tensor.register_hook(judge_lstm_backward);
  }
}

void register_rnn_cells() {
  add_kernel("aten::_thnn_fused_lstm_cell", kWithAutograd, lstm_cell);
  add_kernel("aten::_thnn_fused_gru_cell", kWithAutograd, gru_cell);
}

}  // namespace npu_emu::device

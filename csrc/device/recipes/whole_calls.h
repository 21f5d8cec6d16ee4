// Recipes that stand above autograd. They are made of differentiable operators, so they get the
// gradients of those operators.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

// Each takes the place of torch's composite, for a call that is judged whole.
void run_in_float32(const OperatorHandle& op, Stack& stack);
void run_matmul(const OperatorHandle& op, Stack& stack);
void run_one_hot(const OperatorHandle& op, Stack& stack);
void run_stft(const OperatorHandle& op, Stack& stack);
void run_lstm(const OperatorHandle& op, Stack& stack);  // in rnn.cpp

void register_dropout_in_place();
void register_rnn_cells();       // in rnn.cpp
void register_wide_gradients();  // in wide_gradients.cpp

}  // namespace npu_emu::device

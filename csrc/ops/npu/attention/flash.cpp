#include "ops/npu/attention/flash.h"

#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_backward.h>

#include <algorithm>
#include <cmath>

namespace npu_emu::attention {
namespace {

bool is_causal(const Sequence& sequence) {
  return sequence.band.highest == 0;
}

bool flash_can_express(const Sequence& sequence) {
  const Tensor& query = sequence.query;
  const bool hides_no_earlier_key = sequence.band.lowest <= 1 - query.size(1);
  const bool hides_no_later_key = sequence.band.highest >= sequence.key.size(1) - 1;
  return hides_no_earlier_key && (hides_no_later_key || is_causal(sequence)) &&
         !sequence.hidden.defined() && !sequence.bias.defined() && !sequence.kept.defined() &&
         !sequence.sink.defined() && query.numel() > 0 && sequence.key.numel() > 0 &&
         sequence.value.size(2) == query.size(2) && sequence.scale > 0;
}

// A float32 batch of one sequence. In 16 bits, flash would round the attention weights.
Tensor as_flash_operand(const Tensor& tensor) {
  return row_major(f32(tensor)).unsqueeze(0);
}

}  // namespace

OptionalTensor try_flash(const Sequence& sequence, const Tensor& out) {
  if (!flash_can_express(sequence)) return std::nullopt;
  const auto [result, logs] = at::_scaled_dot_product_flash_attention_for_cpu(
      as_flash_operand(sequence.query), as_flash_operand(sequence.key),
      as_flash_operand(sequence.value),
      /*dropout_p=*/0, is_causal(sequence), /*attn_mask=*/std::nullopt, sequence.scale);
  // Flash treats scores that are not finite in its own way, and may give such a row a log-sum-exp
  // of 0. So a result with a 0, an infinity or a NaN there is not used.
  const std::vector<float> values = to_floats(logs);
  if (!std::all_of(values.begin(), values.end(), [](float log) { return std::isnormal(log); }))
    return std::nullopt;
  out.copy_(result[0]);
  return logs[0].unsqueeze(2);
}

bool try_flash_gradient(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                        const Tensor& incoming, const Gradients& gradients) {
  if (!flash_can_express(sequence)) return false;
  // Below this limit, float32 holds a log-sum-exp to within 2e-6, so the weights are as accurate.
  constexpr double kLargestLog = 64;
  const Tensor logs = statistics.sum.log().add_(statistics.max).squeeze(2).unsqueeze(0);
  if (!logs.abs().lt(kLargestLog).all().item<bool>()) return false;
  const auto [of_query, of_key, of_value] =
      at::_scaled_dot_product_flash_attention_for_cpu_backward(
          as_flash_operand(incoming), as_flash_operand(sequence.query),
          as_flash_operand(sequence.key), as_flash_operand(sequence.value), as_flash_operand(out),
          logs, /*dropout_p=*/0, is_causal(sequence), /*attn_mask=*/std::nullopt, sequence.scale);
  gradients.query.copy_(of_query[0]);
  gradients.key.copy_(of_key[0]);
  gradients.value.copy_(of_value[0]);
  return true;
}

}  // namespace npu_emu::attention

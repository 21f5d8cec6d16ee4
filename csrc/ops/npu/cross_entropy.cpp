// npu_cross_entropy_loss.
#include <ATen/ops/cross_entropy_loss.h>

#include "ops/npu/fused.h"
#include "ops/npu/indices.h"

namespace npu_emu {
namespace {

std::optional<at::Reduction::Reduction> reduction_named(std::string_view name) {
  if (name == "none") return at::Reduction::None;
  if (name == "mean") return at::Reduction::Mean;
  return name == "sum" ? std::optional(at::Reduction::Sum) : std::nullopt;
}

Tensor cross_entropy_formula(const Tensor& input, const Tensor& target,
                             const OptionalTensor& weight, std::string_view reduction,
                             int64_t ignore_index, double smoothing) {
  const OptionalTensor constants = weight ? weight->detach() : weight;  // they get no gradient
  return at::cross_entropy_loss(f32(input), target, constants, reduction_named(reduction).value(),
                                ignore_index, smoothing)
      .flatten();
}

std::tuple<Tensor, Tensor, Tensor, Tensor> cross_entropy(Call& call, const Tensor& input,
                                                         const Tensor& target,
                                                         const OptionalTensor& weight,
                                                         std::string_view reduction,
                                                         int64_t ignore_index, double smoothing) {
  check_rank(call, "input", input, 2, 2);
  check_shape(call, "target", target, {input.sym_size(0)});
  if (weight) check_shape(call, "weight", *weight, {input.sym_size(1)});
  call.require(reduction_named(reduction).has_value(), "reduction is '", reduction,
               "', expected 'mean', 'sum' or 'none'");
  call.require(0 <= smoothing && smoothing <= 1, "label_smoothing is ", smoothing,
               ", expected 0 to 1");
  for (const int64_t label : to_integers(target)) {
    call.limit(kEveryProduct, label == ignore_index || (0 <= label && label < input.size(1)),
               "target holds ", label, ", expected one of the ", input.size(1),
               " classes, or ignore_index");
  }
  const auto floats = [&](const c10::SymInt& count) {
    return allocate({count}, input.scalar_type(), input.device());
  };
  const Tensor loss = floats(reduction == "none" ? input.sym_size(0) : 1);
  const Tensor log_probabilities = allocate_like(input);
  if (call.computes(loss)) {
    loss.copy_(cross_entropy_formula(input, target, weight, reduction, ignore_index, smoothing));
    log_probabilities.copy_(f32(input).log_softmax(1));
  }
  return {loss, log_probabilities, floats(0), floats(0)};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<cross_entropy>(
                "npu_cross_entropy_loss(Tensor input, Tensor target, Tensor? weight=None, "
                "str reduction='mean', int ignore_index=-100, float label_smoothing=0.0, "
                "float lse_square_scale_for_zloss=0.0, bool return_zloss=False) -> "
                "(Tensor, Tensor, Tensor, Tensor)")
                .device_call("aclnnCrossEntropyLoss")
                .accepts(kA2, {{"input", kFloats}, {"target", kI64}, {"weight", kF32 | kNone}})
                .advises_if_lacking("Call torch's cross_entropy")
                .does_not_emulate({"lse_square_scale_for_zloss", "return_zloss"})
                .differentiable<cross_entropy_formula>()
                .in_torch_npu(
                    "Return torch's ``cross_entropy``, the log-softmax, and two empty tensors. "
                    "A reduced loss has shape ``[1]``."));
}

}  // namespace npu_emu

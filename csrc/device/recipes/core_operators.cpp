// The ATen operators that are our core ones on the device, with their arithmetic and their rules.
#include <ATen/ops/_make_per_channel_quantized_tensor.h>

#include "device/memory/pages.h"
#include "device/recipes/recipes.h"
#include "device/runtime/generator.h"
#include "dispatch/catalogue.h"
#include "dispatch/declaration.h"
#include "ops/support/checks.h"

namespace npu_emu::device {
namespace {

// A cache that was only zeroed costs the host nothing.
void zero_or_run_cpu_kernel(const HostCall& call) {
  if (!zeroes_many_pages(call)) return call.run_cpu_kernel();
  zero_by_pages(call[0].toTensor());
  call.give(call[0].toTensor());
}

void fill(const HostCall& call) {
  static const Operator with_tensor("_fill_with_tensor");
  static const Operator with_number("_fill_with_scalar");
  static const Dtypes named = rules_of("fill_").supported(0, kA2);
  const Tensor self = call[0].toTensor();
  const IValue& value = call[1];
  const bool is_named = named.contains(self.scalar_type()) &&
                        (!value.isTensor() || named.contains(value.toTensor().scalar_type()));
  if (!is_named || self.numel() == 0 || Unjudged::is_active()) {
    (*call.judge)(call);
    return zero_or_run_cpu_kernel(call);
  }
  if (zeroes_many_pages(call)) {
    with_number.call<void>(self.to(at::kMeta), value);  // for the verdict
    return zero_or_run_cpu_kernel(call);
  }
  (value.isTensor() ? with_tensor : with_number).call<void>(self, value);
  call.give(self);
}

// A run that keeps going may bring a call that dropout_do_mask refuses.
bool is_ours_to_drop(const Tensor& x) {
  return x.numel() > 0 && x.dim() <= kMaxRank && kFloats.contains(x.scalar_type());
}

// The mask is bool, since torch's own formulas read it.
void dropout(const HostCall& call) {
  static const Operator generate("dropout_gen_mask");
  static const Operator apply("_apply_dropout");
  static const Operator unpack("_unpack_mask");
  const Tensor x = call[0].toTensor();
  const double p = call[1].toDouble();
  if (!call[2].toOptional<bool>().value_or(true) || x.numel() == 0 || x.is_meta())
    return call.run_cpu_kernel();
  const Unjudged parts;
  const auto [seed, offset] = draw(std::nullopt, call.card);
  const Tensor mask =
      generate.call(x.sizes(), p, static_cast<int64_t>(seed), static_cast<int64_t>(offset));
  const Tensor kept = unpack.call(mask, x.sizes());
  call.give(is_ours_to_drop(x) ? apply.call(x, mask, p) : x.mul(kept).div_(1 - p), kept);
}

void dropout_backward(const HostCall& call) {
  static const Operator apply("dropout_do_mask");
  static const Operator pack("_pack_mask");
  const Tensor gradient = call[0].toTensor();
  const Tensor kept = call[1].toTensor();
  const double scale = call[2].toDouble();
  if (!is_ours_to_drop(gradient) || !(scale > 1) || kept.scalar_type() != at::kBool ||
      kept.sizes() != gradient.sizes()) {
    return call.run_cpu_kernel();
  }
  const Unjudged parts;
  call.give(apply.call(gradient, pack.call(kept), 1 - 1 / scale));
}

void quantize_per_channel(const HostCall& call) {
  static const Operator quantize("quantize_per_channel");
  const Tensor scales = call[1].toTensor();
  const Tensor zero_points = call[2].toTensor();
  const Tensor codes = quantize.call(call[0], scales, zero_points, call[3], call[4]);
  // With floating-point zero points, torch would read the codes by another formula.
  const Tensor whole = zero_points.to(at::kLong, /*non_blocking=*/false, /*copy=*/true);
  TORCH_CHECK(whole.eq(zero_points).all().item<bool>(),
              "torch's quantized tensor cannot hold fractional zero_points");
  const int64_t axis = c10::maybe_wrap_dim(call[3].toInt(), codes.dim());
  call.give(at::_make_per_channel_quantized_tensor(codes, scales.to(at::kDouble, false, true),
                                                   whole, axis));
}

}  // namespace

std::vector<FamilyRecipe> core_recipes() {
  return {
      {{"fill_"}, {fill, true}},
      {{"zero_"}, {zero_or_run_cpu_kernel}},
      {{"native_dropout"}, {dropout}},
      {{"native_dropout_backward"}, {dropout_backward}},
      {{"quantize_per_channel"}, {quantize_per_channel, true}},
  };
}

}  // namespace npu_emu::device

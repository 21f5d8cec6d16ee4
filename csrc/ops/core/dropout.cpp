// aclnnDropoutGenMask and aclnnDropoutDoMask.
#include "dispatch/gradients.h"
#include "dispatch/in_place.h"
#include "kernels/apply_mask.h"
#include "kernels/philox.h"
#include "ops/core/library.h"
#include "ops/support/checks.h"
#include "ops/support/launch.h"
#include "ops/support/masks.h"
#include "ops/support/memory.h"
#include "ops/support/probability.h"

namespace npu_emu {
namespace {

constexpr Split kByRandomBits{kernels::kRangeAlignment, kElementsPerThread / 4};

void check_probability(Call& call, double prob) {
  call.require(is_probability(prob), "prob is ", prob, kProbabilities);
}

// Returns the length of the mask.
c10::SymInt check_generation(Call& call, c10::SymIntArrayRef shape, double prob) {
  check_probability(call, prob);
  const std::optional<c10::SymInt> elements = count_elements(shape);
  call.limit(kEveryProduct, elements.has_value(), "shape is ", shape, kCountableShapes);
  return mask_bytes(elements.value_or(0));
}

// The smallest random 32-bit word that drops its element. As a uniform number in [0, 1), that word
// is not below the keep probability.
uint32_t threshold(double prob) {
  const auto keep = static_cast<float>(1 - prob);
  uint32_t low = 0;
  uint32_t high = UINT32_MAX;
  while (low < high) {
    const uint32_t word = low + (high - low) / 2;
    if (static_cast<float>((word + 0.5) * 0x1p-32) < keep) {
      low = word + 1;
    } else {
      high = word;
    }
  }
  return low;
}

void generate(double prob, int64_t seed, int64_t offset, const Tensor& out) {
  write_into(out, {}, [&](const Tensor& mask) {
    if (prob == 0) {
      mask.fill_(0xFF);
    } else {
      launch(kernels::PhiloxMask{static_cast<uint64_t>(seed), static_cast<uint64_t>(offset),
                                 threshold(prob), mask.mutable_data_ptr<uint8_t>()},
             8 * mask.numel(), kByRandomBits);
    }
  });
}

// Fake tensors pass `device` to any operator that has no tensor argument.
Tensor dropout_gen_mask(Call& call, c10::SymIntArrayRef shape, double prob, const c10::SymInt& seed,
                        const c10::SymInt& offset, std::optional<at::Device> device) {
  const at::Device home = device.value_or(at::kCPU);
  TORCH_CHECK(home.is_cpu() || home.is_meta(), "npu_emu: device must be cpu or meta, not ", home);
  Tensor mask = allocate({check_generation(call, shape, prob)}, at::kByte, home);
  if (call.computes(mask)) generate(prob, seed.expect_int(), offset.expect_int(), mask);
  return mask;
}

// A compiled graph merges equal calls, even those of a random operator. Taking the seed as a tensor
// makes the calls differ.
Tensor dropout_gen_mask_from(Call& call, c10::SymIntArrayRef shape, double prob,
                             const Tensor& seed) {
  TORCH_CHECK(seed.dim() == 0 && seed.scalar_type() == at::kLong,
              "npu_emu: seed must be a 0-D int64 tensor");
  Tensor mask = allocate({check_generation(call, shape, prob)}, at::kByte, seed.device());
  if (call.computes(mask)) generate(prob, seed.item<int64_t>(), 0, mask);
  return mask;
}

void dropout_gen_mask_into(Call& call, c10::SymIntArrayRef shape, double prob, int64_t seed,
                           int64_t offset, const Tensor& out) {
  check_out(call, out, {check_generation(call, shape, prob)});
  if (call.computes(out)) generate(prob, seed, offset, out);
}

void check_masking(Call& call, const Tensor& self, const Tensor& mask, double prob) {
  check_rank(call, "self", self, 0);
  check_not_empty(call, "self", self);
  check_probability(call, prob);
  const c10::SymInt bytes = mask_bytes(self.sym_numel());
  call.require(has_shape(mask, {bytes}), "mask has shape ", mask.sym_sizes(), ", expected [", bytes,
               "] for ", self.sym_numel(), " elements. ", kUsePackMask);
}

// The device holds the keep probability in the data's own type.
float keep_probability(double prob, Dtype dtype) {
  const auto keep = static_cast<float>(1 - prob);
  if (dtype == at::kHalf) return c10::Half(keep);
  if (dtype == at::kBFloat16) return c10::BFloat16(keep);
  return keep;
}

void apply_mask(const Tensor& self, const Tensor& mask, double prob, const Tensor& out) {
  const float keep = keep_probability(prob, self.scalar_type());
  const Tensor input = row_major(self);
  const Tensor bits = row_major(mask);
  // Each element is read before it is written, so the kernel can work in place.
  const bool in_place =
      input.const_data_ptr() == out.const_data_ptr() && input.dtype() == out.dtype();
  write_into(out, {in_place ? Tensor() : input, bits}, [&](const Tensor& result) {
    if (prob == 0) {
      result.copy_(input);
    } else if (keep == 0) {
      result.zero_();
    } else {
      launch(kernels::ApplyMask{source(input), bits.const_data_ptr<uint8_t>(), 1 / keep,
                                target(result)},
             input.numel());
    }
  });
}

void dropout_do_mask_into(Call& call, const Tensor& self, const Tensor& mask, double prob,
                          const Tensor& out) {
  check_masking(call, self, mask, prob);
  check_out(call, out, self.sym_sizes());
  if (call.computes(out)) apply_mask(self, mask, prob, out);
}

// The forward pass of torch's dropout. The device has already judged its dropout when it calls
// this, so the product comes from the scope and not from `call`.
Tensor apply_dropout(Call& call, const Tensor& x, const Tensor& mask, double prob) {
  if (!has(current_scope().running(), Capability::kMultiplyingDropout))
    return dropout_do_mask(call, x, mask, prob);
  check_masking(call, x, mask, prob);
  Tensor out = allocate(x.sym_sizes(), x.scalar_type(), x.device());
  if (!call.computes(out)) return out;
  const float keep = keep_probability(prob, at::kFloat);
  const Tensor input = row_major(x);
  const Tensor bits = row_major(mask);
  launch(kernels::ApplyMask{source(input), bits.const_data_ptr<uint8_t>(), keep == 0 ? 0 : 1 / keep,
                            target(out), /*multiplies=*/true},
         input.numel());
  return out;
}

Tensor apply_dropout_with_gradient(const Tensor& x, const Tensor& mask, double prob) {
  static const Operator apply("_apply_dropout");
  return with_gradient(x, apply.call(x.detach(), mask, prob), "npu_emu::dropout_do_mask",
                       {mask, prob});
}

const Operator kDoMaskInto("_dropout_do_mask_into");

Tensor dropout_do_mask_out(const Tensor& self, const Tensor& mask, double prob, const Tensor& out) {
  TORCH_CHECK(!needs_gradient(self) && !needs_gradient(out),
              "dropout_do_mask: out= does not support automatic differentiation, but an argument "
              "requires a gradient");
  return overwrite(out,
                   [&](const Tensor& result) { kDoMaskInto.call<void>(self, mask, prob, result); });
}

}  // namespace

Tensor dropout_do_mask(Call& call, const Tensor& self, const Tensor& mask, double prob) {
  check_masking(call, self, mask, prob);
  Tensor out = allocate(self.sym_sizes(), self.scalar_type(), self.device());
  if (call.computes(out)) apply_mask(self, mask, prob, out);
  return out;
}

void define_rest_of_dropout(torch::Library& m) {
  define(m, declare<dropout_gen_mask>(
                "dropout_gen_mask(SymInt[] shape, float prob, SymInt seed, SymInt "
                "offset=0, *, Device? device=None) -> Tensor")
                .device_call("aclnnDropoutGenMask")
                .accepts(kA2 | k910, {{"out", kNone | kU8}})
                .advises_if_lacking(kCallEval)
                .gradient(Gradient::kNone));

  define(m, declare<dropout_gen_mask_from>(
                "_dropout_gen_mask_from(SymInt[] shape, float prob, Tensor seed) -> Tensor")
                .follows("dropout_gen_mask")
                .reported_as("dropout_gen_mask")
                .gradient(Gradient::kNone));

  define(m, declare<dropout_gen_mask_into>(
                "_dropout_gen_mask_into(SymInt[] shape, float prob, int seed, "
                "int offset, Tensor(a!) out) -> ()")
                .follows("dropout_gen_mask")
                .reported_as("dropout_gen_mask")
                .gradient(Gradient::kNone));

  define(m,
         declare<dropout_do_mask_into>(
             "_dropout_do_mask_into(Tensor input, Tensor mask, float prob, Tensor(a!) out) -> ()")
             .follows("dropout_do_mask")
             .renames("self", "input")
             .reported_as("dropout_do_mask")
             .gradient(Gradient::kNone));

  define(m, declare<apply_dropout>("_apply_dropout(Tensor self, Tensor mask, float prob) -> Tensor")
                .follows("dropout_do_mask")
                .reported_as("dropout_do_mask")
                .differentiated_by<apply_dropout_with_gradient>());

  define(m, declare<dropout_do_mask_out>(
                "dropout_do_mask.out(Tensor self, Tensor mask, float prob, *, "
                "Tensor(a!) out) -> Tensor(a!)")
                .composite());
}

}  // namespace npu_emu

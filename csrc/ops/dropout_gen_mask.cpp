// dropout_gen_mask: aclnnDropoutGenMask.
#include "ops/dropout_gen_mask.h"

#include "kernels/philox.h"
#include "ops/support/launch.h"
#include "ops/support/masks.h"
#include "ops/support/memory.h"
#include "ops/support/registration.h"

namespace npu_emu {
namespace {

constexpr Split kByRandomBits{kernels::kRangeAlignment, kElementsPerThread / 4};

// Returns the length of the mask.
c10::SymInt check(const Call& call, c10::SymIntArrayRef shape, double prob) {
  check_probability(call, prob);
  c10::SymInt elements = 1;
  for (const c10::SymInt& size : shape) {
    call.require(may_hold(size.sym_ge(0)), "shape is ", shape, ", expected no negative size");
    const auto so_far = elements.maybe_as_int();
    const auto factor = size.maybe_as_int();
    call.require(!so_far || !factor || *factor == 0 || *so_far <= kMaxMaskBits / *factor,
                 "shape is ", shape, ", expected at most ", kMaxMaskBits, " elements");
    elements *= size;
  }
  return mask_bytes(elements);
}

// The first word that is dropped: its uniform number is not below the keep probability.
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

void compute(double prob, int64_t seed, int64_t offset, const Tensor& out) {
  if (!has_values(out)) return;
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
// NOLINTBEGIN(performance-unnecessary-value-param): the dispatcher passes a SymInt by value
Tensor dropout_gen_mask(c10::SymIntArrayRef shape, double prob, c10::SymInt seed,
                        c10::SymInt offset, std::optional<at::Device> device) {
  const at::Device home = device.value_or(at::kCPU);
  TORCH_CHECK(home.is_cpu() || home.is_meta(), "npu_emu: device must be cpu or meta, not ", home);
  Tensor mask = allocate({check(Call("dropout_gen_mask"), shape, prob)}, at::kByte, home);
  if (!mask.is_meta()) compute(prob, seed.expect_int(), offset.expect_int(), mask);
  return mask;
}
// NOLINTEND(performance-unnecessary-value-param)

// A compiled graph merges equal calls even of a random operator. A seed tensor makes them differ.
Tensor dropout_gen_mask_from(c10::SymIntArrayRef shape, double prob, const Tensor& seed) {
  check_dense({{"seed", seed}});
  const Call call("dropout_gen_mask");
  call.require(seed.dim() == 0 && seed.scalar_type() == at::kLong,
               "seed must be a 0-D int64 tensor");
  Tensor mask = allocate({check(call, shape, prob)}, at::kByte, seed.device());
  if (!mask.is_meta()) compute(prob, seed.item<int64_t>(), 0, mask);
  return mask;
}

}  // namespace

void dropout_gen_mask_into(c10::SymIntArrayRef shape, double prob, int64_t seed, int64_t offset,
                           Tensor& out) {
  const Call call("dropout_gen_mask");
  call.check_dtypes({out.scalar_type()});
  check_out(call, out, {check(call, shape, prob)});
  compute(prob, seed, offset, out);
}

TORCH_LIBRARY_FRAGMENT(npu_emu, library) {
  Operator(library,
           "dropout_gen_mask(SymInt[] shape, float prob, SymInt seed, SymInt offset=0, *, "
           "Device? device=None) -> Tensor")
      .kernel<dropout_gen_mask>();
  Operator(library, "_dropout_gen_mask_from(SymInt[] shape, float prob, Tensor seed) -> Tensor")
      .kernel<dropout_gen_mask_from>()
      .without_gradient();
}

}  // namespace npu_emu

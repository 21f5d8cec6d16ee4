// The elementwise operators whose formula or rounding differs on the device.
#include <ATen/ops/result_type.h>

#include "device/bridge/other_numbers.h"
#include "device/recipes/recipes.h"
#include "device/recipes/widening.h"
#include "ops/support/codes.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

void gelu(const HostCall& call) {
  if (taking_tanh_unasked(call).contains(current_scope().running()))
    call.named("approximate") = "tanh";
  call.run_cpu_kernel();
}

// The CPU would round alpha to 16 bits, and then alpha * other too.
void scaled_sum(const HostCall& call) {
  const IValue& other = call.named("other");
  if (call.named("alpha").toScalar().equal(1)) return widen_if_cpu_lacks_dtype(call);
  const Dtype dtype = other.isTensor() ? at::result_type(call[0].toTensor(), other.toTensor())
                                       : at::result_type(call[0].toTensor(), other.toScalar());
  if (!is_16_bit(dtype)) return widen_if_cpu_lacks_dtype(call);
  run_rounding_once(call, dtype, [&] { call.run_cpu_kernel(); });
}

// The CPU's cast to float8 saturates, and the card's does not.
void copy(const HostCall& call) {
  const Dtype dtype = call[0].toTensor().scalar_type();
  const Tensor source = call[1].toTensor();
  if (kFloat8.contains(dtype) && kFloats.contains(source.scalar_type()) && !call.is_on_meta &&
      is_on_device(call[0].toTensor()) && is_on_device(source)) {
    const Tensor codes = allocate(source.sym_sizes(), dtype, at::kCPU);
    cast_to_narrow_float(source, dtype, codes);
    call[1] = codes;
  }
  widen_if_cpu_lacks_dtype(call);
}

}  // namespace

std::vector<FamilyRecipe> elementwise_recipes() {
  return {
      {{"copy_"}, {copy}},
      {{"gelu", "gelu_", "gelu_backward"}, {gelu}},
      {{"add", "add_", "sub", "sub_", "rsub"}, {scaled_sum}},
  };
}

}  // namespace npu_emu::device

// The functions that only say where a tensor's bytes should be.
#include <ATen/ops/empty.h>

#include "dispatch/declaration.h"
#include "dispatch/scratch.h"
#include "ops/support/checks.h"
#include "ops/support/formats.h"

namespace npu_emu {
namespace {

void prefetch(Call& call, const Tensor& self, int64_t max_size, int64_t offset) {
  const c10::SymInt bytes = self.sym_numel() * self.element_size();
  call.require(max_size > 0, "max_size is ", max_size, ", expected more than 0");
  call.require(offset >= 0 && may_hold(bytes.sym_gt(offset)), "offset is ", offset,
               ", expected one of the ", bytes, " bytes of self");
}

Tensor empty_with_swapped_memory(c10::SymIntArrayRef size, std::optional<Dtype> dtype,
                                 std::optional<at::Device> device) {
  const Unjudged part;
  const Scratch uncharged(nullptr, /*is_already_charged=*/true);
  Tensor tensor = at::empty_symint(size, dtype, std::nullopt, device, std::nullopt, std::nullopt);
  // This is a plain error and not a finding, since a compiler may break its graph here and go on.
  TORCH_CHECK_NOT_IMPLEMENTED(!is_wrapper(tensor) || !tensor.device().is_privateuseone(),
                              "empty_with_swapped_memory cannot be traced, since a compiler's "
                              "tensor would take the card's memory");
  if (Mark* mark = Mark::of(tensor)) mark->is_on_host = true;
  return tensor;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<prefetch>(
                "npu_prefetch(Tensor self, Tensor? dependency, int max_size, int offset=0) -> ()")
                .accepts(kEveryProduct)
                .ignores({"dependency"})
                .composite()
                .in_torch_npu("Check the arguments, and do nothing."));

  define(m, declare<empty_with_swapped_memory>(
                "empty_with_swapped_memory(SymInt[] size, *, ScalarType? dtype=None, "
                "Device? device=None) -> Tensor")
                .accepts(kA2)
                .advises_if_lacking("Keep the tensor on the CPU, and copy the parts that you need")
                .composite()
                .in_torch_npu(
                    "Return an uninitialized npu tensor that takes none of the card's memory."));
}

}  // namespace npu_emu

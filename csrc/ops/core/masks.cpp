// Conversions between bool tensors and packed masks.
#include "ops/support/masks.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/bitwise_left_shift.h>
#include <ATen/ops/constant_pad_nd.h>

#include "dispatch/declaration.h"
#include "ops/support/checks.h"

namespace npu_emu {
namespace {

Tensor bit_values(at::Device device) {
  return at::bitwise_left_shift(1, at::arange(8, at::device(device).dtype(at::kByte)));
}

Tensor pack_mask(const Tensor& keep) {
  const Unjudged parts;
  TORCH_CHECK_TYPE(keep.scalar_type() == at::kBool, "keep must be a bool tensor, not torch.",
                   torch_name(keep.scalar_type()));
  const c10::SymInt padding = mask_bytes(keep.sym_numel()) * 8 - keep.sym_numel();
  const Tensor bits = at::constant_pad_nd_symint(keep.reshape({-1}), {0, padding}).view({-1, 8});
  return bits.mul(bit_values(keep.device())).sum(1, /*keepdim=*/false, at::kByte);
}

Tensor unpack_mask(const Tensor& mask, c10::SymIntArrayRef shape) {
  const Unjudged parts;
  TORCH_CHECK_TYPE(mask.scalar_type() == at::kByte, "mask must be a uint8 tensor, not torch.",
                   torch_name(mask.scalar_type()));
  const std::optional<c10::SymInt> elements = count_elements(shape);
  TORCH_CHECK_VALUE(elements, "shape is ", shape, kCountableShapes);
  const c10::SymInt bytes = mask_bytes(*elements);
  TORCH_CHECK_VALUE(has_shape(mask, {bytes}), "mask has shape ", mask.sym_sizes(), ", expected [",
                    bytes, "] for ", *elements, " elements");
  const Tensor bits = mask.unsqueeze(1).bitwise_and(bit_values(mask.device())).ne(0);
  return bits.reshape({-1}).narrow_symint(0, 0, *elements).reshape_symint(shape);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<pack_mask>("_pack_mask(Tensor keep) -> Tensor").composite());

  define(m,
         declare<unpack_mask>("_unpack_mask(Tensor mask, SymInt[] shape) -> Tensor").composite());
}

}  // namespace npu_emu

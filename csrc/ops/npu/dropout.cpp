// torch_npu's dropout functions, over the core operators.
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/randint.h>

#include "dispatch/declaration.h"

namespace npu_emu {
namespace {

Tensor random_mask(c10::SymIntArrayRef size, double p, at::Device device) {
  static const Operator generate("_dropout_gen_mask_from");
  return generate.call(size, p, at::randint(INT64_MAX, {}, at::device(device).dtype(at::kLong)));
}

Tensor npu_dropout_gen_mask(c10::SymIntArrayRef size, double p, std::optional<Dtype> /*dtype*/,
                            std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                            std::optional<bool> /*pin_memory*/) {
  return random_mask(size, p, device.value_or(at::kCPU));
}

TensorPair npu_dropout_do_mask(const Tensor& self, const Tensor& mask, double p) {
  static const Operator apply("dropout_do_mask");
  return {apply.call(self, mask, p), mask};
}

TensorPair npu_dropout(const Tensor& self, double p) {
  static const Operator apply("_apply_dropout");
  const Tensor mask = random_mask(self.sym_sizes(), p, self.device());
  return {apply.call(self, mask, p), mask};
}

// Like F.dropout, this accepts an empty tensor. A size that depends on data may turn out to be 0,
// so such a tensor is padded with one element. The padding changes no other element's mask.
Tensor dropout(const Tensor& x, double p) {
  const c10::SymInt count = x.sym_numel();
  if (TORCH_GUARD_OR_FALSE(count.sym_eq(0))) return x.clone();
  if (TORCH_GUARD_OR_FALSE(count.sym_ne(0))) return std::get<0>(npu_dropout(x, p));
  const Tensor padded = at::constant_pad_nd(x.reshape_symint({count}), {0, 1});
  return std::get<0>(npu_dropout(padded, p)).narrow_symint(0, 0, count).view_symint(x.sym_sizes());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<npu_dropout_gen_mask>(
                "npu_dropout_gen_mask(SymInt[] size, float p, *, ScalarType? dtype=None, "
                "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor")
                .composite()
                .in_torch_npu("Return a packed uint8 mask, seeded from torch's generator.\n\n"
                              "``dtype``, ``layout`` and ``pin_memory`` do not change the mask."));

  define(m,
         declare<npu_dropout_do_mask>(
             "npu_dropout_do_mask(Tensor self, Tensor mask, float p) -> (Tensor, Tensor)")
             .composite()
             .in_torch_npu("Return the result of :func:`npu_emu.dropout_do_mask`, and the mask."));

  define(m, declare<npu_dropout>("_npu_dropout(Tensor self, float p) -> (Tensor, Tensor)")
                .composite()
                .in_torch_npu("Draw a mask and apply it. Return the result and the mask."));

  define(m, declare<dropout>("_dropout(Tensor x, float p) -> Tensor").composite());
}

}  // namespace npu_emu

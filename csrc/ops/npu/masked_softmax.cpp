// npu_scaled_masked_softmax.
#include "ops/npu/fused.h"

namespace npu_emu {
namespace {

Tensor masked_softmax_formula(const Tensor& x, const Tensor& mask, const at::Scalar& scale,
                              bool is_causal) {
  constexpr float kHiddenScore = -10000;
  const Tensor hidden =
      is_causal ? x.new_ones_symint({x.sym_size(2), x.sym_size(3)}, at::kBool).triu(1) : mask;
  return f32(x).mul(scale).masked_fill(hidden, kHiddenScore).softmax(-1);
}

Tensor masked_softmax(Call& call, const Tensor& x, const Tensor& mask, const at::Scalar& scale,
                      bool is_causal) {
  check_rank(call, "x", x, 4, 4);
  call.require_on(kWithSizeLimits, may_hold(x.sym_size(3).sym_le(4096)), "x has ", x.sym_size(3),
                  " columns, expected at most 4096");
  call.require(
      is_causal || (mask.dim() <= 4 && broadcasts_to(mask, x.sym_sizes().slice(4 - mask.dim()))),
      "mask has shape ", mask.sym_sizes(), ", expected one that broadcasts to ", x.sym_sizes());
  Tensor out = allocate_like(x);
  return call.computes(out) ? out.copy_(masked_softmax_formula(x, mask, scale, is_causal)) : out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(
      m,
      declare<masked_softmax>("npu_scaled_masked_softmax(Tensor x, Tensor mask, Scalar scale=1, "
                              "bool fixed_triu_mask=False) -> Tensor")
          .accepts(kEveryProduct, {{"x", kFloats}, {"mask", kBool}})
          .bfloat16_only_on_cards_that_have_it()
          .differentiable<masked_softmax_formula>()
          .in_torch_npu(
              "Return the softmax of ``x * scale``. Where ``mask`` is true, the score is -10000."));
}

}  // namespace npu_emu

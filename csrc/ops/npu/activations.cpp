// SwiGLU and the GELUs.
#include <c10/util/accumulate.h>

#include <cmath>

#include "kernels/swiglu.h"
#include "ops/npu/fused.h"
#include "ops/npu/slices.h"
#include "ops/support/launch.h"

namespace npu_emu {
namespace {

Tensor swiglu_formula(const Tensor& self, int64_t dim) {
  const std::vector<Tensor> halves = self.tensor_split(2, dim);
  const Tensor a = f32(halves[0]);
  return a.mul(a.sigmoid()).mul(f32(halves[1]));
}

c10::SymDimVector shape_of_swiglu(Call& call, const Tensor& self, int64_t dim) {
  c10::SymDimVector shape = halved_shape(call, "self", self, dim);
  const c10::SymInt bytes = self.sym_size(-1) * self.element_size();
  call.require_on(k310P, may_divide(64, bytes), "self has ", bytes,
                  " bytes along its last axis, expected a multiple of 64");
  return shape;
}

Tensor swiglu(Call& call, const Tensor& self, int64_t dim) {
  Tensor out = allocate(shape_of_swiglu(call, self, dim), self.scalar_type(), self.device());
  if (!call.computes(out)) return out;
  const Tensor x = row_major(self);
  const int64_t run = c10::multiply_integers(out.sizes().slice(c10::maybe_wrap_dim(dim, x.dim())));
  launch(kernels::Swiglu{source(x), run, out.mutable_data_ptr()}, out.numel());
  return out;
}

Tensor swiglu_backward(Call& call, const Tensor& incoming, const Tensor& self, int64_t dim) {
  check_shape(call, "grad_output", incoming, shape_of_swiglu(call, self, dim));
  Tensor out = allocate_like(self);
  if (!call.computes(out)) return out;
  const std::vector<Tensor> halves = f32(self).tensor_split(2, dim);
  const std::vector<Tensor> results = out.tensor_split(2, dim);
  const Tensor sigmoid = halves[0].sigmoid();
  const Tensor silu = halves[0].mul(sigmoid);
  results[0].copy_(sigmoid.add(silu).sub_(silu.mul(sigmoid)).mul_(halves[1]).mul_(incoming));
  results[1].copy_(silu.mul(incoming));
  return out;
}

Tensor elementwise(Call& call, const Tensor& self,
                   c10::function_ref<Tensor(const Tensor&)> formula) {
  check_rank(call, "self", self, 0);
  Tensor out = allocate_like(self);
  if (call.computes(out))
    for_each_slice(self, self.dim(), [&](Slice part) { part(out).copy_(formula(part(self))); });
  return out;
}

// The formula is written out, since on the device torch's gelu may use the tanh form instead.
Tensor gelu_formula(const Tensor& self, std::string_view approximate) {
  constexpr double kCubic = 0.044715;
  const Tensor x = f32(self);
  if (approximate == "none") return x.mul(-M_SQRT1_2).erfc().mul(0.5).mul(x);
  return x.add(x.pow(3), kCubic).mul(2 * M_2_SQRTPI * M_SQRT1_2).sigmoid().mul(x);
}

Tensor gelu(Call& call, const Tensor& self, std::string_view approximate) {
  call.require(approximate == "none" || approximate == "tanh", "approximate is '", approximate,
               "', expected 'none' or 'tanh'");
  return elementwise(call, self, [&](const Tensor& x) { return gelu_formula(x, approximate); });
}

// The half that stays as it is, and the GELU of the other.
TensorPair geglu_factors(const Tensor& self, int64_t dim, int64_t approximate,
                         bool activates_left) {
  const std::vector<Tensor> halves = self.tensor_split(2, dim);
  return {f32(halves[activates_left ? 1 : 0]),
          gelu_formula(halves[activates_left ? 0 : 1], approximate == 1 ? "tanh" : "none")};
}

Tensor geglu_formula(const Tensor& self, int64_t dim, int64_t approximate, bool activates_left) {
  const auto [plain, activated] = geglu_factors(self, dim, approximate, activates_left);
  return plain.mul(activated);
}

TensorPair geglu(Call& call, const Tensor& self, int64_t dim, int64_t approximate,
                 bool activates_left) {
  call.require(approximate == 0 || approximate == 1, "approximate is ", approximate,
               ", expected 0 for erf or 1 for tanh");
  const Tensor out =
      allocate(halved_shape(call, "self", self, dim), self.scalar_type(), self.device());
  const Tensor gelu = allocate_like(out);
  if (!call.computes(out)) return {out, gelu};
  const auto [plain, activated] = geglu_factors(self, dim, approximate, activates_left);
  return {out.copy_(plain.mul(activated)), gelu.copy_(activated)};
}

Tensor fast_gelu_formula(const Tensor& self) {
  const Tensor x = f32(self);
  return x.mul(1.702).sigmoid().mul(x);
}

Tensor fast_gelu(Call& call, const Tensor& self) {
  return elementwise(call, self, fast_gelu_formula);
}

constexpr const char* kFastGeluDoc = "Return ``self * sigmoid(1.702 * self)``.";

const Operator kFastGelu("npu_fast_gelu");

Tensor fast_gelu_by_its_other_name(const Tensor& self) {
  return kFastGelu.call(self);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<swiglu>("npu_swiglu(Tensor self, int dim=-1) -> Tensor")
                .device_call("aclnnSwiGlu")
                .accepts(kA2 | k310P, {{"self", kFloats}})
                .advises_if_lacking("Compute silu(a) * b, where a, b = x.chunk(2, dim)")
                .bfloat16_only_on_cards_that_have_it()
                .differentiable<swiglu_formula>()
                .in_torch_npu(
                    "Return ``a * sigmoid(a) * b``, where ``a`` is the first half along ``dim``."));

  define(m, declare<swiglu_backward>(
                "npu_swiglu_backward(Tensor grad_output, Tensor self, int dim=-1) -> Tensor")
                .device_call("aclnnSwiGluGrad")
                .accepts(kA2 | k310P, {{"self", kFloats}, {"grad_output", same_as("self")}})
                .advises_if_lacking("Let autograd differentiate silu(a) * b")
                .bfloat16_only_on_cards_that_have_it()
                .in_torch_npu("Return the gradient of :func:`npu_swiglu`."));

  define(m, declare<geglu>("npu_geglu(Tensor self, int dim=-1, int approximate=1, "
                           "bool activate_left=False) -> (Tensor, Tensor)")
                .device_call("aclnnGeGluV3")
                .accepts(kEveryProduct, {{"self", kFloats}})
                .bfloat16_only_on_cards_that_have_it()
                .differentiable<geglu_formula>()
                .in_torch_npu("Return ``a * gelu(b)`` and ``gelu(b)``, where ``b`` is the second "
                              "half along ``dim``."));

  define(m,
         declare<gelu>("npu_gelu(Tensor self, *, str approximate='none') -> Tensor")
             .device_call("aclnnGeluV2")
             .accepts(kEveryProduct, {{"self", kFloats}})
             .bfloat16_only_on_cards_that_have_it()
             .differentiable<gelu_formula>()
             .in_torch_npu("Return torch's ``gelu``, by the formula that ``approximate`` names."));

  define(m, declare<fast_gelu>("npu_fast_gelu(Tensor self) -> Tensor")
                .device_call("aclnnFastGelu")
                .accepts(kEveryProduct, {{"self", kFloats}})
                .bfloat16_only_on_cards_that_have_it()
                .differentiable<fast_gelu_formula>()
                .in_torch_npu(kFastGeluDoc));

  define(m, declare<fast_gelu_by_its_other_name>("fast_gelu(Tensor self) -> Tensor")
                .composite()
                .in_torch_npu(kFastGeluDoc));
}

}  // namespace npu_emu

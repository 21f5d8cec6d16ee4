// The RMS norms, alone and fused with a sum and with quantization, and the layer norm.
#include "ops/npu/normalization.h"

#include <ATen/ops/layer_norm.h>

#include <c10/util/accumulate.h>

#include <array>
#include <numeric>

#include "kernels/rms_norm.h"
#include "ops/npu/dynamic_quantization.h"
#include "ops/npu/slices.h"
#include "ops/support/launch.h"

namespace npu_emu {
namespace {

int64_t leading_dims(const Tensor& x, const Tensor& gamma) {
  return x.dim() - gamma.dim();
}

void check_gamma(Call& call, const char* name, const Tensor& x, const Tensor& gamma) {
  check_rank(call, name, x, 1);
  check_rank(call, "gamma", gamma, 1, x.dim());
  check_shape(call, "gamma", gamma, x.sym_sizes().slice(leading_dims(x, gamma)));
}

void check_like_gamma(Call& call, const char* name, const OptionalTensor& given,
                      const Tensor& gamma) {
  if (given) check_shape(call, name, *given, gamma.sym_sizes());
}

void check_sum(Call& call, const Tensor& x1, const Tensor& x2, const Tensor& gamma) {
  check_gamma(call, "x1", x1, gamma);
  check_shape(call, "x2", x2, x1.sym_sizes());
}

void check_row_bytes(Call& call, const char* name, const Tensor& x) {
  const c10::SymInt bytes = x.sym_size(-1) * x.element_size();
  call.require_on(k310P, may_hold(bytes.sym_ge(32)) || may_equal(x.sym_numel(), 0), name, " has ",
                  bytes, " bytes along its last axis, expected at least 32");
}

Tensor allocate_rstd(const Tensor& x, const Tensor& gamma) {
  c10::SymDimVector shape(x.sym_sizes());
  std::fill(shape.begin() + leading_dims(x, gamma), shape.end(), 1);
  return allocate_zeros(shape, at::kFloat, x.device());
}

// The tensors that a norm reads and writes. Only the add forms have `addend` and `sum`.
struct Norm {
  Tensor x;
  Tensor y;
  Tensor rstd;
  Tensor addend = {};
  Tensor sum = {};
};

// The results are contiguous.
void normalize(const Norm& norm, const Tensor& factors, double epsilon) {
  const bool adds = norm.addend.defined();
  const Tensor x = row_major(norm.x);
  const Tensor addend = adds ? row_major(norm.addend) : Tensor();
  const std::vector<float> row = to_floats(factors);
  launch(kernels::RmsNorm{source(x), adds ? addend.const_data_ptr() : nullptr,
                          adds ? norm.sum.mutable_data_ptr() : nullptr, row.data(), factors.numel(),
                          static_cast<float>(epsilon), target(norm.y),
                          norm.rstd.mutable_data_ptr<float>()},
         norm.rstd.numel(), by_rows_of(factors.numel()));
}

template <bool AddsOne>
TensorPair rms_norm(Call& call, const Tensor& self, const Tensor& gamma, double epsilon) {
  check_gamma(call, "self", self, gamma);
  check_row_bytes(call, "self", self);
  const Tensor y = allocate_like(self);
  const Tensor rstd = allocate_rstd(self, gamma);
  if (call.computes(y)) normalize({self, y, rstd}, AddsOne ? f32(gamma).add(1) : gamma, epsilon);
  return {y, rstd};
}

Tensor rms_norm_formula(const Tensor& self, const Tensor& gamma, double epsilon) {
  const Tensor v = f32(self);
  c10::DimVector dims(gamma.dim());
  std::iota(dims.begin(), dims.end(), leading_dims(v, gamma));
  const Tensor rstd = v.mul(v).mean(at::IntArrayRef(dims), /*keepdim=*/true).add(epsilon).rsqrt();
  return v.mul(rstd).mul(f32(gamma));
}

TensorPair rms_norm_backward(Call& call, const Tensor& dy, const Tensor& self, const Tensor& gamma,
                             const Tensor& rstd) {
  check_gamma(call, "self", self, gamma);
  check_row_bytes(call, "self", self);
  check_shape(call, "dy", dy, self.sym_sizes());
  const c10::SymInt rows =
      c10::multiply_integers(self.sym_sizes().slice(0, leading_dims(self, gamma)));
  call.require(may_equal(rstd.sym_numel(), rows), "rstd has shape ", rstd.sym_sizes(),
               ", expected a value for each of the ", rows, " rows");
  const Tensor dx = allocate_like(self);
  const Tensor dgamma = allocate_zeros(gamma.sym_sizes(), at::kFloat, self.device());
  if (!call.computes(dx)) return {dx, dgamma};
  const auto as_rows = [&](const Tensor& tensor) {
    return f32(tensor).reshape({rstd.numel(), -1});
  };
  const Tensor normalized = as_rows(self).mul(as_rows(rstd));
  const Tensor scaled = as_rows(dy).mul(gamma.flatten());
  const Tensor along = normalized.mul(scaled.mul(normalized).mean(1, /*keepdim=*/true));
  return {dx.copy_(scaled.sub(along).mul_(as_rows(rstd)).reshape_as(dx)),
          dgamma.copy_(as_rows(dy).mul(normalized).sum(0).reshape_as(dgamma))};
}

Tensor layer_norm_eval(Call& call, const Tensor& input, at::IntArrayRef shape,
                       const OptionalTensor& weight, const OptionalTensor& bias, double epsilon) {
  check_rank(call, "input", input, 1);
  const auto rank = static_cast<int64_t>(shape.size());
  call.require(1 <= rank && rank <= input.dim() &&
                   std::equal(shape.begin(), shape.end(), input.sym_sizes().end() - rank,
                              [](int64_t size, const c10::SymInt& own) {
                                return size >= 0 && may_equal(own, size);
                              }),
               "normalized_shape is ", shape, ", expected the last sizes of ", input.sym_sizes());
  if (weight) check_shape(call, "weight", *weight, c10::fromIntArrayRefSlow(shape));
  if (bias) check_shape(call, "bias", *bias, c10::fromIntArrayRefSlow(shape));
  Tensor out = allocate_like(input);
  if (!call.computes(out)) return out;
  return out.copy_(at::layer_norm(f32(input), shape, weight ? f32(*weight) : weight,
                                  bias ? f32(*bias) : bias, epsilon));
}

TensorTriple add_rms_norm(Call& call, const Tensor& x1, const Tensor& x2, const Tensor& gamma,
                          double epsilon) {
  check_sum(call, x1, x2, gamma);
  const Tensor y = allocate_like(x1);
  const Tensor rstd = allocate_rstd(x1, gamma);
  const Tensor x = allocate_like(x1);
  if (call.computes(y)) normalize({x1, y, rstd, x2, x}, gamma, epsilon);
  return {y, rstd, x};
}

// Calls `quantize` with each slice of the float32 norm of the sum, which goes to `x`.
void normalize_sum(const Tensor& x, const Tensor& x1, const Tensor& x2, const Tensor& gamma,
                   const OptionalTensor& beta, double epsilon,
                   c10::function_ref<void(Slice, const Tensor&)> quantize) {
  for_each_slice(x1, leading_dims(x1, gamma), [&](Slice part) {
    const Tensor y = allocate_like(part(x1), at::kFloat);
    write_into(part(x), {}, [&](const Tensor& sum) {
      normalize({part(x1), y, allocate_rstd(y, gamma), part(x2), sum}, gamma, epsilon);
    });
    quantize(part, beta ? y.add_(*beta) : y);
  });
}

void check_int8(Call& call, const char* name, std::optional<Dtype> dtype) {
  call.emulate_only_if(kEveryProduct, meaning_of(dtype.value_or(at::kChar), kQInt8) == at::kChar,
                       name, " other than int8 is not emulated");
}

TensorTriple add_rms_norm_quant(Call& call, const Tensor& x1, const Tensor& x2, const Tensor& gamma,
                                const Tensor& scales1, const OptionalTensor& zero_points1,
                                const OptionalTensor& beta, const OptionalTensor& scales2,
                                const OptionalTensor& zero_points2, int64_t axis, double epsilon,
                                bool div_mode, std::optional<Dtype> dst_type) {
  check_int8(call, "dst_type", dst_type);
  check_sum(call, x1, x2, gamma);
  check_row_bytes(call, "x1", x1);
  call.require(axis == -1, "axis is ", axis, ", expected -1");
  check_like_gamma(call, "scales1", scales1, gamma);
  check_like_gamma(call, "zero_points1", zero_points1, gamma);
  check_like_gamma(call, "beta", beta, gamma);
  check_like_gamma(call, "scales2", scales2, gamma);
  check_like_gamma(call, "zero_points2", zero_points2, gamma);
  const Tensor y1 = allocate_like(x1, at::kChar);
  const Tensor y2 = allocate_zeros(x1.sym_sizes(), at::kChar, x1.device());
  const Tensor x = allocate_like(x1);
  if (!call.computes(x)) return {y1, y2, x};
  normalize_sum(x, x1, x2, gamma, beta, epsilon, [&](Slice part, const Tensor& normalized) {
    const auto quantize = [&](const Tensor& y, const Tensor& scales,
                              const OptionalTensor& zero_points) {
      const Tensor scaled = div_mode ? normalized.div(scales) : normalized.mul(scales);
      part(y).copy_(int8_values(zero_points ? scaled.add_(*zero_points) : scaled));
    };
    quantize(y1, scales1, zero_points1);
    if (scales2) quantize(y2, *scales2, zero_points2);
  });
  return {y1, y2, x};
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> add_rms_norm_dynamic_quant(
    Call& call, const Tensor& x1, const Tensor& x2, const Tensor& gamma,
    const OptionalTensor& smooth1, const OptionalTensor& smooth2, const OptionalTensor& beta,
    double epsilon, const std::optional<std::array<bool, 2>>& output_mask,
    std::optional<Dtype> y_dtype) {
  check_int8(call, "y_dtype", y_dtype);
  check_rank(call, "x1", x1, 2);
  check_rank(call, "gamma", gamma, 1, 1);
  check_sum(call, x1, x2, gamma);
  check_like_gamma(call, "smooth_scale1", smooth1, gamma);
  check_like_gamma(call, "smooth_scale2", smooth2, gamma);
  check_like_gamma(call, "beta", beta, gamma);
  const std::array<bool, 2> wanted = output_mask.value_or(std::array{true, smooth1 && smooth2});
  call.require(wanted[0] || wanted[1],
               "output_mask is [False, False], expected at least one output");

  std::array<Tensor, 2> codes;
  std::array<Tensor, 2> scales;
  for (size_t i = 0; i < 2; ++i) {
    const c10::SymIntArrayRef shape = wanted[i] ? x1.sym_sizes() : c10::SymIntArrayRef();
    codes[i] = allocate_zeros(shape, at::kChar, x1.device());
    scales[i] =
        allocate_zeros(shape.slice(0, wanted[i] ? x1.dim() - 1 : 0), at::kFloat, x1.device());
  }
  const Tensor x = allocate_like(x1);
  if (call.computes(x)) {
    normalize_sum(x, x1, x2, gamma, beta, epsilon, [&](Slice part, const Tensor& normalized) {
      for (size_t i = 0; i < 2; ++i) {
        const OptionalTensor& smooth = i == 0 ? smooth1 : smooth2;
        if (wanted[i])
          quantize_rows(smooth ? normalized.mul(*smooth) : normalized, part(codes[i]),
                        part(scales[i]));
      }
    });
  }
  return {codes[0], codes[1], x, scales[0], scales[1]};
}

}  // namespace

void rms_norm_into(const Tensor& y, const Tensor& x, const Tensor& gamma, double epsilon) {
  normalize({x, y, allocate_rstd(x, gamma)}, gamma, epsilon);
}

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<layer_norm_eval>(
                "npu_layer_norm_eval(Tensor input, int[] normalized_shape, Tensor? weight=None, "
                "Tensor? bias=None, float eps=1e-05) -> Tensor")
                .accepts(kEveryProduct, {{"input", kFloats},
                                         {"weight", same_as("input") | kNone},
                                         {"bias", same_as("input") | kNone}})
                .bfloat16_only_on_cards_that_have_it()
                .in_torch_npu("Return torch's ``layer_norm``, which has no gradient here."));

  define(
      m,
      declare<rms_norm_backward>("npu_rms_norm_backward(Tensor dy, Tensor self, Tensor gamma, "
                                 "Tensor rstd) -> (Tensor, Tensor)")
          .device_call("aclnnRmsNormGrad")
          .accepts(kA2, {{"self", kFloats},
                         {"dy", same_as("self")},
                         {"gamma", same_as("self") | kF32},
                         {"rstd", kF32}})
          .accepts(k310P, {{"self", kFloats},
                           {"dy", same_as("self")},
                           {"gamma", same_as("self")},
                           {"rstd", kF32}})
          .advises_if_lacking("Let autograd differentiate npu_rms_norm")
          .bfloat16_only_on_cards_that_have_it()
          .in_torch_npu(
              "Return the gradients of :func:`npu_rms_norm`: ``dx``, and ``dgamma`` in float32."));

  define(m, declare<rms_norm<false>>(
                "npu_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)")
                .device_call("aclnnRmsNorm")
                .accepts(kA2, {{"self", kFloats}, {"gamma", same_as("self") | kF32}})
                .accepts(k310P | k910, {{"self", kFloats}, {"gamma", same_as("self")}})
                .bfloat16_only_on_cards_that_have_it()
                .differentiable<rms_norm_formula>()
                .in_torch_npu(
                    "Normalize over the axes of ``gamma``. Return ``self * rstd * gamma``, and "
                    "``rstd``."));

  define(
      m,
      declare<rms_norm<true>>(
          "npu_gemma_rms_norm(Tensor self, Tensor gamma, float epsilon=1e-06) -> (Tensor, Tensor)")
          .device_call("aclnnGemmaRmsNorm")
          .accepts(kA2, {{"self", kFloats}, {"gamma", same_as("self")}})
          .advises_if_lacking("Call npu_rms_norm(x, 1 + gamma)")
          .in_torch_npu("Return ``self * rstd * (1 + gamma)``, and ``rstd``."));

  define(m, declare<add_rms_norm>("npu_add_rms_norm(Tensor x1, Tensor x2, Tensor gamma, "
                                  "float epsilon=1e-06) -> (Tensor, Tensor, Tensor)")
                .device_call("aclnnAddRmsNorm")
                .accepts(kA2 | k310P,
                         {{"x1", kFloats}, {"x2", same_as("x1")}, {"gamma", same_as("x1")}})
                .advises_if_lacking("Call npu_rms_norm(x1 + x2, gamma)")
                .bfloat16_only_on_cards_that_have_it()
                .in_torch_npu("Return the RMS norm of ``x1 + x2``, its ``rstd``, and that sum."));

  define(
      m,
      declare<add_rms_norm_quant>(
          "npu_add_rms_norm_quant(Tensor x1, Tensor x2, Tensor gamma, Tensor scales1, "
          "Tensor? zero_points1, Tensor? beta=None, Tensor? scales2=None, "
          "Tensor? zero_points2=None, *, int axis=-1, float epsilon=1e-06, bool div_mode=True, "
          "ScalarType? dst_type=None) -> (Tensor, Tensor, Tensor)")
          .device_call("aclnnAddRmsNormQuantV2")
          .accepts(kA2 | k310P, {{"x1", kF16 | kBF16},
                                 {"x2", same_as("x1")},
                                 {"gamma", same_as("x1")},
                                 {"scales1", same_as("x1") | kF32},
                                 {"zero_points1", same_as("x1") | kI32 | kNone},
                                 {"beta", same_as("x1") | kNone},
                                 {"scales2", same_as("x1") | kF32 | kNone},
                                 {"zero_points2", same_as("x1") | kI32 | kNone}})
          .advises_if_lacking("Call npu_rms_norm(x1 + x2, gamma), and keep its result in float16")
          .bfloat16_only_on_cards_that_have_it()
          .in_torch_npu("Quantize the RMS norm of ``x1 + x2`` by each pair of parameters. "
                        "Return both, and the sum."));

  define(m, declare<add_rms_norm_dynamic_quant>(
                "npu_add_rms_norm_dynamic_quant(Tensor x1, Tensor x2, Tensor gamma, *, "
                "Tensor? smooth_scale1=None, Tensor? smooth_scale2=None, Tensor? beta=None, "
                "float epsilon=1e-06, bool[2]? output_mask=None, "
                "ScalarType? y_dtype=None) -> (Tensor, Tensor, Tensor, Tensor, Tensor)")
                .device_call("aclnnAddRmsNormDynamicQuantV2")
                .accepts(kA2, {{"x1", kF16 | kBF16},
                               {"x2", same_as("x1")},
                               {"gamma", same_as("x1")},
                               {"smooth_scale1", same_as("x1") | kNone},
                               {"smooth_scale2", same_as("x1") | kNone},
                               {"beta", same_as("x1") | kNone}})
                .advises_if_lacking("Call npu_rms_norm(x1 + x2, gamma), and then npu_dynamic_quant")
                .in_torch_npu("Quantize each row of the RMS norm of ``x1 + x2``. Return "
                              "``y1, y2, x, scale1, scale2``."));
}

}  // namespace npu_emu

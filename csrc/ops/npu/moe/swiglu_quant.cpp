// SwiGLUs over groups of rows, with and without quantization, in float32 throughout.
#include <c10/util/accumulate.h>

#include "ops/npu/dynamic_quantization.h"
#include "ops/npu/moe/groups.h"
#include "ops/npu/moe/swiglu_form.h"

namespace npu_emu::moe {
namespace {

// Returns a parameter as [groups, columns], or as [groups, 1] if `may_be_single`. A 1-D parameter
// is one group's row, or has one value for each of several groups.
OptionalTensor by_group(Call& call, const char* name, const OptionalTensor& given,
                        const c10::SymInt& groups, const c10::SymInt& columns, bool may_be_single) {
  if (!given) return given;
  Tensor rows = given->dim() == 1 ? given->unsqueeze(is_one(groups) ? 0 : 1) : *given;
  call.require(
      has_shape(rows, {groups, columns}) || (may_be_single && has_shape(rows, {groups, 1})), name,
      " has shape ", given->sym_sizes(), ", expected [", groups, ", ", columns, "]");
  return rows;
}

TensorPair dequant_swiglu_quant(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("x");
  const OptionalTensor activation_scale = given.optional("activation_scale");
  const OptionalTensor bias = given.optional("bias");
  const OptionalTensor sizes = given.optional("group_index");
  const int64_t quant_mode = given.integer("quant_mode");
  const int64_t swiglu_mode = given.integer("swiglu_mode");
  const auto activate_dim = given.optional<int64_t>("activate_dim");
  check_rank(call, "x", x, 2, 2);
  constexpr auto kInt8 = static_cast<int64_t>(at::kChar);
  call.emulate_only_if(kEveryProduct, given.optional<int64_t>("dst_type").value_or(kInt8) == kInt8,
                       "a dst_type other than int8 is not emulated");
  call.emulate_only_if(kEveryProduct, given.optional<int64_t>("round_mode").value_or(0) == 0,
                       "a round_mode other than 0, to nearest even, is not emulated");
  call.emulate_only_if(kEveryProduct, activate_dim.value_or(-1) == -1 || activate_dim == 1,
                       "an activate_dim other than the last is not emulated");
  const c10::SymInt rows = x.sym_size(0);
  const c10::SymInt width = x.sym_size(1);
  call.require(may_divide(sizes ? 64 : 2, width), "x has rows of ", width,
               ", expected a multiple of ", sizes ? 64 : 2);
  call.require_on(kWithSizeLimits, !sizes || may_hold(width.sym_le(2 * 10496)), "x has rows of ",
                  width, ", expected at most 20992 with group_index");
  call.require(quant_mode == 0 || quant_mode == 1, "quant_mode is ", quant_mode,
               ", expected 0 or 1");
  call.require(0 <= swiglu_mode && swiglu_mode <= 2, "swiglu_mode is ", swiglu_mode,
               ", expected 0 to 2");
  if (sizes) check_rank(call, "group_index", *sizes, 1, 1);
  if (activation_scale && !has_shape(*activation_scale, {rows, 1}))
    check_shape(call, "activation_scale", *activation_scale, {rows});
  if (bias) check_shape(call, "bias", *bias, {width});
  const c10::SymInt count = sizes ? sizes->sym_size(0) : 1;
  const bool is_static = quant_mode == 0;
  const OptionalTensor of_weights =
      by_group(call, "weight_scale", given.optional("weight_scale"), count, width, false);
  const OptionalTensor factors =
      by_group(call, "quant_scale", given.optional("quant_scale"), count, width / 2, is_static);
  const OptionalTensor offsets =
      by_group(call, "quant_offset", is_static ? given.optional("quant_offset") : std::nullopt,
               count, width / 2, true);
  std::vector<Group> groups;
  if (sizes) groups = checked_groups(call, "group_index", *sizes, Listing::kSizes, count, rows);
  const Tensor codes = allocate_zeros({rows, width / 2}, at::kChar, x.device());
  const Tensor scales = allocate_zeros({rows}, at::kFloat, x.device());
  if (!call.computes(codes)) return {codes, scales};

  if (!sizes) groups = {{0, 0, x.size(0)}};
  warn_of_spare_rows(groups, codes);
  const SwigluForm gate{swiglu_mode, given.flag("activate_left"), given.real("clamp_limit"),
                        given.real("glu_alpha"), given.real("glu_bias")};
  const bool adds_first = bias && !bias->is_floating_point();
  for (const Group& group : groups) {
    Tensor v = f32(adds_first ? group.of(x).add(*bias) : group.of(x));
    if (of_weights && !x.is_floating_point()) v.mul_((*of_weights)[group.expert]);
    if (activation_scale) v.mul_(group.of(activation_scale->flatten()).unsqueeze(1));
    if (bias && !adds_first) v.add_(*bias);
    const Tensor u = gate(v);
    if (is_static) {
      if (factors) u.div_((*factors)[group.expert]);
      group.of(codes).copy_(int8_values(offsets ? u.add_((*offsets)[group.expert]) : u));
    } else {
      quantize_rows(factors ? u.mul_((*factors)[group.expert]) : u, group.of(codes),
                    group.of(scales));
    }
  }
  return {codes, scales};
}

Tensor clipped_swiglu(Call& call, const NamedArguments& given) {
  const Tensor& x = given.tensor("x");
  const OptionalTensor sizes = given.optional("group_index");
  const c10::SymDimVector shape = halved_shape(call, "x", x, given.integer("dim"));
  const int64_t dim = c10::maybe_wrap_dim(given.integer("dim"), x.dim());
  const c10::SymInt rows = c10::multiply_integers(x.sym_sizes().slice(0, dim));
  std::vector<Group> groups;
  if (sizes) {
    check_rank(call, "group_index", *sizes, 1, 1);
    groups = checked_groups(call, "group_index", *sizes, Listing::kSizes, sizes->sym_size(0), rows);
  }
  Tensor out = allocate_zeros(shape, x.scalar_type(), x.device());
  if (!call.computes(out)) return out;
  const Tensor results = out.view({rows.expect_int(), -1});
  if (!sizes) groups = {{0, 0, results.size(0)}};
  warn_of_spare_rows(groups, results);
  const SwigluForm gate{given.flag("interleaved") ? 1 : 2, /*activates_left=*/true,
                        given.real("limit"), given.real("alpha"), given.real("bias")};
  const Tensor inputs = x.reshape({results.size(0), -1});
  for (const Group& group : groups) group.of(results).copy_(gate(f32(group.of(inputs))));
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m,
         declare<clipped_swiglu>(
             "npu_clipped_swiglu(Tensor x, *, Tensor? group_index=None, int dim=-1, "
             "float alpha=1.702, float limit=7.0, float bias=1.0, bool interleaved=True) -> Tensor")
             .device_call("aclnnClippedSwiglu")
             .accepts(kA2, {{"x", kFloats}, {"group_index", kI64 | kNone}})
             .advises_if_lacking(
                 "Clamp the two halves, and compute a * sigmoid(alpha * a) * (b + bias)")
             .in_torch_npu("Return ``a * sigmoid(alpha * a) * (b + bias)``, of the clamped even "
                           "and odd elements."));

  define(
      m,
      declare<dequant_swiglu_quant>(
          "npu_dequant_swiglu_quant(Tensor x, *, Tensor? weight_scale=None, "
          "Tensor? activation_scale=None, Tensor? bias=None, Tensor? quant_scale=None, "
          "Tensor? quant_offset=None, Tensor? group_index=None, bool activate_left=False, "
          "int quant_mode=0, int? dst_type=None, int? round_mode=None, int? activate_dim=None, "
          "int swiglu_mode=0, float clamp_limit=7.0, float glu_alpha=1.702, "
          "float glu_bias=1.0) -> (Tensor, Tensor)")
          .device_call("aclnnDequantSwigluQuantV2")
          .accepts(kA2, {{"x", kI32},
                         {"weight_scale", kF32},
                         {"activation_scale", kF32 | kNone},
                         {"bias", kI32 | kFloats | kNone},
                         {"quant_scale", kFloats | kNone},
                         {"quant_offset", kFloats | kNone},
                         {"group_index", kI64 | kNone}})
          .accepts(kA2, {{"x", kF16 | kBF16},
                         {"weight_scale", kF32 | kNone},
                         {"quant_scale", kFloats | kNone},
                         {"quant_offset", kFloats | kNone},
                         {"group_index", kI64 | kNone}})
          .advises_if_lacking(
              "Scale x, compute silu(a) * b of its halves, and call npu_dynamic_quant")
          .in_torch_npu(
              "Dequantize, apply SwiGLU and quantize. By default the second half is activated, and "
              "the quantization is static."));
}

}  // namespace npu_emu::moe

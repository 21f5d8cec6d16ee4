// Rotary position embedding, behind three calling conventions.
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <algorithm>

#include "kernels/rotate.h"
#include "ops/npu/fused.h"
#include "ops/support/launch.h"

namespace npu_emu {
namespace {

void check_mode(Call& call, std::string_view mode) {
  call.require(mode == "half" || mode == "interleave", "rotary_mode is '", mode,
               "', expected 'half' or 'interleave'");
}

void check_even(Call& call, const char* name, const c10::SymInt& size) {
  call.require(may_divide(2, size), name, " has head size ", size, ", expected an even one");
}

// Each pair (a, b) becomes (-b, a).
Tensor turned(const Tensor& x, std::string_view mode) {
  if (mode == "half") {
    const std::vector<Tensor> halves = x.tensor_split(2, -1);
    return at::cat({halves[1].neg(), halves[0]}, -1);
  }
  return at::stack({x.slice(-1, 1, std::nullopt, 2).neg(), x.slice(-1, 0, std::nullopt, 2)}, -1)
      .flatten(-2);
}

Tensor rotary_mul_formula(const Tensor& self, const Tensor& cos, const Tensor& sin,
                          std::string_view mode) {
  const Tensor x = f32(self);
  const Dtype dtype = self.scalar_type();
  return x.mul(rounded_to(dtype, cos)).addcmul(turned(x, mode), rounded_to(dtype, sin));
}

// Of the dimensions before the head, which are two or three.
kernels::Rotate::Dimensions leading(at::IntArrayRef values, int64_t padding) {
  kernels::Rotate::Dimensions padded{padding, padding, padding};
  std::copy_backward(values.begin(), values.end() - 1, padded.end());
  return padded;
}

// `out` is contiguous. The tables broadcast to `x`, and have its dtype or float32.
void rotate_into(const Tensor& out, const Tensor& x, const Tensor& cos, const Tensor& sin,
                 std::string_view mode) {
  const int64_t head_size = x.size(-1);
  const Tensor heads = x.stride(-1) == 1 ? x.resolve_neg() : row_major(x);
  const Tensor cosines = row_major(cos).expand_as(x);
  const Tensor sines = row_major(sin);
  launch(kernels::Rotate{leading(x.sizes(), 1), head_size, mode != "half", source(heads),
                         leading(heads.strides(), 0), source(cosines), sines.const_data_ptr(),
                         leading(cosines.strides(), 0), out.mutable_data_ptr()},
         x.numel() / head_size, by_rows_of(head_size));
}

Tensor rotary_mul(Call& call, const Tensor& self, const Tensor& cos, const Tensor& sin,
                  std::string_view mode) {
  check_mode(call, mode);
  check_rank(call, "self", self, 3, 4);
  const c10::SymInt width = self.sym_size(-1);
  check_even(call, "self", width);
  call.require_on(kA2, may_hold(width.sym_lt(896)), "self has head size ", width,
                  ", expected less than 896");
  call.require_on(k310P | k910, self.dim() == 4, "self has rank 3, expected 4");
  call.require_on(k310P | k910, mode == "half", "rotary_mode is 'interleave', expected 'half'");
  call.require(broadcasts_to(cos, self.sym_sizes()) && may_equal(cos.sym_size(-1), width),
               "r1 has shape ", cos.sym_sizes(),
               ", expected one of the same rank and last size that broadcasts to ",
               self.sym_sizes());
  check_shape(call, "r2", sin, cos.sym_sizes());
  Tensor out = allocate_like(self);
  if (call.computes(out))
    rotate_into(out, self, cos.to(self.scalar_type()), sin.to(self.scalar_type()), mode);
  return out;
}

void check_rotated(Call& call, const char* name, const Tensor& x, const Tensor& cos) {
  check_rank(call, name, x, cos.dim(), cos.dim());
  check_not_empty(call, name, x);
  c10::SymDimVector shape(x.sym_sizes());
  shape[x.dim() - 2] = 1;
  check_shape(call, "cos", cos, shape);
  check_writable(call, name, x);
}

TensorPair rotate_both(Call& call, const Tensor& query, const Tensor& key, const Tensor& cos,
                       const Tensor& sin, std::string_view layout, std::string_view mode) {
  call.emulate_only_if(kEveryProduct, mode != "quarter", "rotary_mode 'quarter' is not emulated");
  check_mode(call, mode);
  call.require(layout != "SBND" && layout != "BNSD", "layout is '", layout,
               "', expected 'BSND' or 'TND'");
  const int64_t rank = layout == "TND" ? 3 : 4;
  check_rank(call, "cos", cos, rank, rank);
  check_shape(call, "sin", sin, cos.sym_sizes());
  check_rotated(call, "query", query, cos);
  check_rotated(call, "key", key, cos);
  const c10::SymInt width = query.sym_size(-1);
  call.require(may_equal(width, 64) || may_equal(width, 128), "query has head size ", width,
               ", expected 64 or 128");
  const TensorPair out{allocate_like(query), allocate_like(key)};
  if (!call.computes(std::get<0>(out))) return out;
  rotate_into(std::get<0>(out), query, cos, sin, mode);
  rotate_into(std::get<1>(out), key, cos, sin, mode);
  return out;
}

const Operator kRotateBoth("_apply_rotary_pos_emb");

TensorPair store_both(const Tensor& query, const Tensor& key, const TensorPair& rotated) {
  check_may_store(key, std::get<1>(rotated));
  return {store_in(query, std::get<0>(rotated)), store_in(key, std::get<1>(rotated))};
}

TensorPair apply_rotary_pos_emb(const Tensor& query, const Tensor& key, const Tensor& cos,
                                const Tensor& sin, std::string_view layout, std::string_view mode) {
  return store_both(query, key, kRotateBoth.call<TensorPair>(query, key, cos, sin, layout, mode));
}

void check_tokens(Call& call, const char* name, const Tensor& x, const c10::SymInt& tokens,
                  int64_t head_size) {
  call.require(may_equal(x.sym_numel(), 0) || may_divide(tokens * head_size, x.sym_numel()), name,
               " has shape ", x.sym_sizes(), ", expected whole heads of ", head_size,
               " for each of ", tokens, " tokens");
  check_writable(call, name, x);
}

TensorPair rotate_by_table(Call& call, const Tensor& positions, const Tensor& query,
                           const Tensor& key, int64_t head_size, const Tensor& table,
                           bool is_neox_style) {
  check_rank(call, "cos_sin_cache", table, 2, 2);
  check_shape(call, "cos_sin_cache", table, {table.sym_size(0), head_size});
  check_even(call, "cos_sin_cache", head_size);
  check_tokens(call, "query", query, positions.sym_numel(), head_size);
  check_tokens(call, "key", key, positions.sym_numel(), head_size);
  for (const int64_t position : to_integers(positions)) {
    call.limit(kEveryProduct, 0 <= position && position < table.size(0), "positions holds ",
               position, ", expected one of the ", table.size(0), " rows of cos_sin_cache");
  }
  const TensorPair out{allocate_like(query), allocate_like(key)};
  if (!call.computes(positions)) return out;
  const std::vector<Tensor> parts =
      table.index_select(0, positions.flatten()).unsqueeze(1).chunk(2, -1);
  const auto spread = [&](const Tensor& half) {
    return is_neox_style ? half.repeat({1, 1, 2}) : half.repeat_interleave(2, -1);
  };
  for (const auto& [result, x] :
       {TensorPair(std::get<0>(out), query), TensorPair(std::get<1>(out), key)}) {
    if (x.numel() == 0) continue;
    const Tensor heads = x.reshape({positions.numel(), -1, head_size});
    rotate_into(result.view_as(heads), heads, spread(parts[0]), spread(parts[1]),
                is_neox_style ? "half" : "interleave");
  }
  return out;
}

const Operator kRotateByTable("_rotary_embedding");

void rotary_embedding(const Tensor& positions, const Tensor& query, const Tensor& key,
                      int64_t head_size, const Tensor& table, bool is_neox_style) {
  store_both(
      query, key,
      kRotateByTable.call<TensorPair>(positions, query, key, head_size, table, is_neox_style));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<rotary_mul>(
                "npu_rotary_mul(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half', Tensor? "
                "rotate=None) -> Tensor")
                .device_call("aclnnRotaryPositionEmbedding")
                .accepts(kEveryProduct, {{"self", kFloats}, {"r1", kFloats}, {"r2", kFloats}})
                .bfloat16_only_on_cards_that_have_it()
                .does_not_emulate({"rotate"})
                .differentiable<rotary_mul_formula>()
                .in_torch_npu("Rotate ``self`` by the cosines ``r1`` and the sines ``r2``."));

  define(m, declare<rotate_both>("_apply_rotary_pos_emb(Tensor query, Tensor key, Tensor cos, "
                                 "Tensor sin, str layout, str rotary_mode) -> (Tensor, Tensor)")
                .device_call("aclnnApplyRotaryPosEmbV2")
                .accepts(kA2 | k310P, {{"query", kFloats},
                                       {"key", same_as("query")},
                                       {"cos", same_as("query")},
                                       {"sin", same_as("query")}})
                .advises_if_lacking("Call npu_rotary_mul for the query and for the key")
                .bfloat16_only_on_cards_that_have_it()
                .reported_as("npu_apply_rotary_pos_emb"));

  define(
      m,
      declare<apply_rotary_pos_emb>(
          "npu_apply_rotary_pos_emb(Tensor(a!) query, Tensor(b!) key, Tensor cos, Tensor sin, str "
          "layout='BSND', str rotary_mode='half') -> (Tensor(a!), Tensor(b!))")
          .composite()
          .in_torch_npu("Rotate ``query`` and ``key`` in place, and return them."));

  define(m,
         declare<rotate_by_table>(
             "_rotary_embedding(Tensor positions, Tensor query, Tensor key, int head_size, Tensor "
             "cos_sin_cache, bool is_neox_style) -> (Tensor, Tensor)")
             .device_call("RopeOperation")
             .accepts(kA2 | k310P, {{"query", kFloats},
                                    {"key", same_as("query")},
                                    {"cos_sin_cache", same_as("query") | kF32},
                                    {"positions", kI32 | kI64}})
             .advises_if_lacking("Call npu_rotary_mul for the query and for the key")
             .bfloat16_only_on_cards_that_have_it()
             .reported_as("_npu_rotary_embedding"));

  define(
      m,
      declare<rotary_embedding>("_npu_rotary_embedding(Tensor positions, Tensor(a!) query, "
                                "Tensor(b!) key, int head_size, "
                                "Tensor cos_sin_cache, bool is_neox_style) -> ()")
          .composite()
          .in_atb()
          .in_torch_npu(
              "Rotate ``query`` and ``key`` in place, by each position's row of cosines and then "
              "sines."));
}

}  // namespace npu_emu

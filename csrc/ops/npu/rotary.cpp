// Rotary position embedding, behind five calling conventions.
#include "ops/npu/rotary.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include "dispatch/in_place.h"

#include "kernels/rotate.h"
#include "ops/npu/indices.h"
#include "ops/npu/mla_sizes.h"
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

// The sizes or strides of the two or three dimensions before the head, padded in front to three.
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
  call.require_on(kA2 & kWithSizeLimits, may_hold(width.sym_lt(896)), "self has head size ", width,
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

void check_positions(Call& call, const Tensor& positions, const Tensor& table) {
  for (const int64_t position : to_integers(positions)) {
    call.limit(kEveryProduct, 0 <= position && position < table.size(0), "positions holds ",
               position, ", expected one of the ", table.size(0), " rows of cos_sin_cache");
  }
}

// `angles` has each token's cosines and then its sines. Only the first angles.size(1) elements of
// each head are rotated.
void rotate_tokens(const Tensor& out, const Tensor& x, int64_t head_size, const Tensor& angles,
                   std::string_view mode) {
  if (x.numel() == 0) return;
  const std::vector<Tensor> parts = angles.unsqueeze(1).tensor_split(2, -1);
  const auto spread = [&](const Tensor& half) {
    return mode == "half" ? half.repeat({1, 1, 2}) : half.repeat_interleave(2, -1);
  };
  const Tensor heads = x.reshape({angles.size(0), -1, head_size});
  const int64_t turning = angles.size(1);
  if (turning < head_size) out.copy_(x);
  if (turning == 0) return;
  write_into(out.view_as(heads).slice(2, 0, turning), {}, [&](const Tensor& result) {
    rotate_into(result, heads.slice(2, 0, turning), spread(parts[0]), spread(parts[1]), mode);
  });
}

TensorPair rotate_by_table(Call& call, const Tensor& positions, const Tensor& query,
                           const Tensor& key, int64_t head_size, const Tensor& table,
                           bool is_neox_style) {
  check_rank(call, "cos_sin_cache", table, 2, 2);
  check_shape(call, "cos_sin_cache", table, {table.sym_size(0), head_size});
  check_even(call, "cos_sin_cache", head_size);
  check_tokens(call, "query", query, positions.sym_numel(), head_size);
  check_tokens(call, "key", key, positions.sym_numel(), head_size);
  check_positions(call, positions, table);
  const TensorPair out{allocate_like(query), allocate_like(key)};
  if (!call.computes(positions)) return out;
  const Tensor angles = table.index_select(0, positions.flatten());
  rotate_tokens(std::get<0>(out), query, head_size, angles, is_neox_style ? "half" : "interleave");
  rotate_tokens(std::get<1>(out), key, head_size, angles, is_neox_style ? "half" : "interleave");
  return out;
}

// For each frequency, the row of `positions` that it reads.
std::vector<int64_t> rows_of_frequencies(at::IntArrayRef sections, bool is_interleaved) {
  std::vector<int64_t> rows;
  for (size_t row = 0; row < sections.size(); ++row)
    rows.insert(rows.end(), sections[row], static_cast<int64_t>(row));
  for (int64_t f = 0; is_interleaved && f < std::ssize(rows); ++f)
    rows[f] = f < 3 * sections[1] ? f % 3 : 0;
  return rows;
}

// Empty if the call has no sections.
std::vector<int64_t> checked_sections(Call& call, const NamedArguments& given,
                                      std::string_view mode) {
  auto sections =
      given.optional<std::vector<int64_t>>("mrope_section").value_or(std::vector<int64_t>());
  const c10::SymInt frequencies = given.tensor("cos_sin_cache").sym_size(1) / 2;
  call.require(mode == "default" || mode == "interleave", "cache_mode is '", mode,
               "', expected 'default' or 'interleave'");
  if (std::all_of(sections.begin(), sections.end(), [](int64_t size) { return size == 0; }))
    return {};
  const auto is_size = [](int64_t size) { return 0 <= size && size <= INT32_MAX; };
  call.require((sections.size() == 3 || (sections.size() == 4 && mode == "default")) &&
                   std::all_of(sections.begin(), sections.end(), is_size) &&
                   may_equal(frequencies, c10::sum_integers(sections)),
               "mrope_section is ", at::IntArrayRef(sections),
               ", expected 3 sizes, or in the default cache_mode 4, that add up to ", frequencies);
  return sections;
}

TensorPair mrope(Call& call, const NamedArguments& given) {
  const Tensor& positions = given.tensor("positions");
  const Tensor& query = given.tensor("query");
  const Tensor& key = given.tensor("key");
  const Tensor& table = given.tensor("cos_sin_cache");
  const int64_t head_size = given.integer("head_size");
  const std::string mode = given.optional<std::string>("rotary_mode").value_or("half");
  const std::string cache_mode = given.optional<std::string>("cache_mode").value_or("default");
  check_mode(call, mode);
  check_rank(call, "cos_sin_cache", table, 2, 2);
  check_even(call, "cos_sin_cache", table.sym_size(1));
  call.require(may_hold(table.sym_size(1).sym_le(head_size)), "cos_sin_cache has shape ",
               table.sym_sizes(), ", expected at most head_size columns");
  for (const char* name : {"query", "key"}) {
    const Tensor& x = given.tensor(name);
    check_rank(call, name, x, 2, 2);
    call.require(
        may_equal(x.sym_size(0), query.sym_size(0)) && may_divide(head_size, x.sym_size(1)), name,
        " has shape ", x.sym_sizes(), ", expected whole heads of ", head_size,
        " for each token of query");
  }
  const std::vector<int64_t> sections = checked_sections(call, given, cache_mode);
  c10::SymDimVector shape{query.sym_size(0)};
  if (!sections.empty()) shape.insert(shape.begin(), std::ssize(sections));
  check_shape(call, "positions", positions, shape);
  check_positions(call, positions, table);
  const TensorPair out{allocate_like(query), allocate_like(key)};
  if (!call.computes(positions)) return out;
  const Tensor rows =
      index_tensor(rows_of_frequencies(sections, cache_mode == "interleave")).repeat({2});
  const Tensor angles = sections.empty()
                            ? table.index_select(0, positions)
                            : table.gather(0, positions.index_select(0, rows).t().to(at::kLong));
  rotate_tokens(std::get<0>(out), query, head_size, angles, mode);
  rotate_tokens(std::get<1>(out), key, head_size, angles, mode);
  return out;
}

Tensor interleave_rope(Call& call, const Tensor& x, const Tensor& cos, const Tensor& sin) {
  check_rank(call, "x", x, 4, 4);
  check_not_empty(call, "x", x);
  call.require(may_equal(x.sym_size(3), kRopeSize), "x has head size ", x.sym_size(3),
               ", expected 64");
  check_interleave_tables(call, x, cos, sin);
  Tensor out = allocate_like(x);
  if (call.computes(out)) rotate_interleaved_into(out, x, cos, sin);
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

void check_interleave_tables(Call& call, const Tensor& x, const Tensor& cos, const Tensor& sin) {
  const c10::SymInt tokens = cos.dim() == 4 && is_one(cos.sym_size(2)) ? 1 : x.sym_size(2);
  check_shape(call, "cos", cos, {x.sym_size(0), 1, tokens, kRopeSize});
  check_shape(call, "sin", sin, cos.sym_sizes());
}

void rotate_interleaved_into(const Tensor& out, const Tensor& x, const Tensor& cos,
                             const Tensor& sin) {
  rotate_into(out, x.unflatten(3, {-1, 2}).mT().flatten(3), cos, sin, "half");
}

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  constexpr std::string_view kRotateEach = "Call npu_rotary_mul for the query and for the key";
  define(
      m,
      declare<interleave_rope>("npu_interleave_rope(Tensor x, Tensor cos, Tensor sin) -> Tensor")
          .device_call("aclnnInterleaveRope", kTilingError)
          .accepts(kA2, {{"x", kF16 | kBF16}, {"cos", same_as("x")}, {"sin", same_as("x")}})
          .advises_if_lacking("Move the even elements to the first half, and call npu_rotary_mul")
          .in_torch_npu(
              "Move the even elements of each head to its first half, and rotate the halves."));

  define(
      m,
      declare<mrope>("npu_mrope(Tensor positions, Tensor query, Tensor key, Tensor cos_sin_cache, "
                     "int head_size, *, int[]? mrope_section=None, str? rotary_mode='half', "
                     "str? cache_mode='default') -> (Tensor, Tensor)")
          .device_call("aclnnRopeWithSinCosCacheV2")
          .accepts(kA2, {{"query", kFloats},
                         {"key", same_as("query")},
                         {"cos_sin_cache", same_as("query")},
                         {"positions", kI32 | kI64}})
          .advises_if_lacking(kRotateEach)
          .in_torch_npu("Return the rotated ``query`` and ``key``. With ``mrope_section``, each "
                        "frequency takes its position from one row of ``positions``."));

  define(m, declare<rotary_mul>(
                "npu_rotary_mul(Tensor self, Tensor r1, Tensor r2, str rotary_mode='half', "
                "Tensor? rotate=None) -> Tensor")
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
                .advises_if_lacking(kRotateEach)
                .bfloat16_only_on_cards_that_have_it()
                .reported_as("npu_apply_rotary_pos_emb"));

  define(m,
         declare<apply_rotary_pos_emb>(
             "npu_apply_rotary_pos_emb(Tensor(a!) query, Tensor(b!) key, Tensor cos, Tensor sin, "
             "str layout='BSND', str rotary_mode='half') -> (Tensor(a!), Tensor(b!))")
             .composite()
             .in_torch_npu("Rotate ``query`` and ``key`` in place, and return them."));

  define(m, declare<rotate_by_table>(
                "_rotary_embedding(Tensor positions, Tensor query, Tensor key, int head_size, "
                "Tensor cos_sin_cache, bool is_neox_style) -> (Tensor, Tensor)")
                .device_call("RopeOperation")
                .accepts(kA2 | k310P, {{"query", kFloats},
                                       {"key", same_as("query")},
                                       {"cos_sin_cache", same_as("query") | kF32},
                                       {"positions", kI32 | kI64}})
                .advises_if_lacking(kRotateEach)
                .bfloat16_only_on_cards_that_have_it()
                .reported_as("_npu_rotary_embedding"));

  define(
      m,
      declare<rotary_embedding>(
          "_npu_rotary_embedding(Tensor positions, Tensor(a!) query, Tensor(b!) key, "
          "int head_size, Tensor cos_sin_cache, bool is_neox_style) -> ()")
          .composite()
          .in_atb()
          .in_torch_npu(
              "Rotate ``query`` and ``key`` in place, by each position's row of cosines and then "
              "sines."));
}

}  // namespace npu_emu

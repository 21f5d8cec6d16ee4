// The attentions of Huawei's ATB library. They take plain lengths, and fill `out`.
#include <numeric>

#include "ops/npu/attention/serving.h"
#include "ops/npu/cache.h"

namespace npu_emu::attention {
namespace {

// `out` tells it, by its number of elements.
c10::SymInt value_size(Call& call, const Tensor& query, const Tensor& out) {
  check_rank(call, "query", query, 3, 3);
  check_writable(call, "out", out);
  const c10::SymInt rows = query.sym_size(0) * query.sym_size(1);
  if (TORCH_GUARD_OR_FALSE(rows.sym_eq(0))) return query.sym_size(2);
  call.require(may_divide(rows, out.sym_numel()), "out has shape ", out.sym_sizes(),
               ", expected whole heads for ", query.sym_sizes());
  return out.sym_numel() / rows;
}

Tensor run_like(const Tensor& out, Call& call, const Request& request) {
  return std::get<0>(Inference(call, request).run(call)).view_symint(out.sym_sizes());
}

Tensor paged(Call& call, const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
             int64_t key_heads, int64_t heads, double scale, const Tensor& table,
             const Tensor& lengths, const Tensor& out) {
  const c10::SymInt width = value_size(call, query, out);
  check_head_counts(call, heads, key_heads);
  check_shape(call, "context_lens", lengths, {query.sym_size(0)});
  Request request{query.unsqueeze(1),  {}, {}, "BSND", heads, key_heads, scale, {},
                  to_integers(lengths)};
  request.pages = {
      table,
      checked_rows(call, "key_cache", key_cache, CacheLayout::kEither,
                   {key_heads, query.sym_size(2)}),
      checked_rows(call, "value_cache", value_cache, CacheLayout::kEither, {key_heads, width})};
  return run_like(out, call, request);
}

const std::string kPagedArguments =
    "Tensor query, Tensor key_cache, Tensor value_cache, int num_kv_heads, int num_heads, float "
    "scale_value, Tensor block_table, Tensor context_lens";

const Operator kPaged("_paged_attention");

void paged_attention(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                     int64_t key_heads, int64_t heads, double scale, const Tensor& table,
                     const Tensor& lengths, const Tensor& out) {
  store_in(out, kPaged.call(query, key_cache, value_cache, key_heads, heads, scale, table, lengths,
                            out));
}

// As [B or 1, 1, S, S].
Tensor untiled(Call& call, const Tensor& mask) {
  check_rank(call, "mask", mask, 2, 4);
  if (mask.dim() == 4) return rows_of_tiled(mask).flatten(2).unsqueeze(1);
  return mask.dim() == 3 ? mask.unsqueeze(1) : mask.unsqueeze(0).unsqueeze(0);
}

Tensor flash(Call& call, const Tensor& query, const Tensor& key, const Tensor& value,
             const OptionalTensor& mask, const Tensor& lengths, double scale, int64_t heads,
             int64_t key_heads, const Tensor& out) {
  const c10::SymInt width = value_size(call, query, out);
  check_rank(call, "value", value, 3, 3);
  call.require(
      may_equal(out.sym_numel(), query.sym_size(0) * query.sym_size(1) * value.sym_size(2)),
      "out has head size ", width, ", expected that of value, ", value.sym_size(2));
  check_rank(call, "seq_len", lengths, 1, 1);
  check_head_counts(call, heads, key_heads);
  std::vector<int64_t> totals = to_integers(lengths);
  for (const int64_t length : totals) {
    call.limit(kEveryProduct, length >= 0, "seq_len holds ", length, ", expected plain lengths");
    if (mask && mask->dim() >= 2)
      call.require(length <= mask->size(-2), "mask has shape ", mask->sizes(),
                   ", expected at least ", length, " rows");
  }
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  if (!totals.empty()) {
    call.limit(kEveryProduct, totals.back() <= query.size(0), "seq_len adds up to ", totals.back(),
               ", expected plain lengths of at most ", query.size(0), " tokens in all");
  }
  Request request{query, key, value, "TND", heads, key_heads, scale, totals, totals};
  if (mask && mask->scalar_type() == at::kHalf) request.bias = untiled(call, *mask);
  if (mask && mask->scalar_type() != at::kHalf)
    request.visibility = {untiled(call, *mask), 1, 0, 0};
  return run_like(out, call, request);
}

const Operator kFlash("_flash_attention");

void flash_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                     const OptionalTensor& mask, const Tensor& lengths, double scale, int64_t heads,
                     int64_t key_heads, const Tensor& out) {
  store_in(out, kFlash.call(query, key, value, mask, lengths, scale, heads, key_heads, out));
}

void flash_attention_unpad(const Tensor& query, const Tensor& key, const Tensor& value,
                           const Tensor& lengths, double scale, int64_t heads, int64_t key_heads,
                           const Tensor& out) {
  flash_attention(query, key, value, std::nullopt, lengths, scale, heads, key_heads, out);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<paged>("_paged_attention(" + kPagedArguments + ", Tensor out) -> Tensor")
                .device_call("PagedAttentionOperation")
                .accepts(kA2 | k310P, {{"query", kF16 | kBF16},
                                       {"key_cache", same_as("query")},
                                       {"value_cache", same_as("query")},
                                       {"block_table", kI32},
                                       {"context_lens", kI32},
                                       {"out", same_as("query")}})
                .advises_if_lacking(
                    "Gather each sequence's blocks, and use torch's scaled_dot_product_attention")
                .bfloat16_only_on_cards_that_have_it()
                .on_host({"context_lens"})
                .reported_as("_npu_paged_attention"));

  define(m, declare<paged_attention>("_npu_paged_attention(" + kPagedArguments +
                                     ", Tensor(a!) out, *, Tensor? workspace=None) -> ()")
                .ignores({"workspace"})
                .on_host({"context_lens"})
                .composite()
                .in_atb()
                .in_torch_npu(
                    "Fill ``out`` with the attention of one token per sequence over its first "
                    "``context_lens`` keys."));

  define(m, Declaration(
                "_npu_paged_attention_get_workspace(" + kPagedArguments + ", Tensor out) -> Tensor",
                small_workspace<9>())
                .on_host({"context_lens"})
                .composite()
                .in_atb()
                .in_torch_npu("Return a small uint8 tensor. No workspace is needed."));

  define(
      m,
      declare<flash>(
          "_flash_attention(Tensor query, Tensor key, Tensor value, Tensor? mask, Tensor seq_len, "
          "float scale_value, int num_heads, int num_kv_heads, Tensor out) -> Tensor")
          .device_call("SelfAttentionOperation")
          .accepts(kA2 | k310P, {{"query", kF16 | kBF16},
                                 {"key", same_as("query")},
                                 {"value", same_as("query")},
                                 {"mask", kF16 | kBF16 | kNone},
                                 {"seq_len", kI32},
                                 {"out", same_as("query")}})
          .advises_if_lacking(kUsePlainAttention)
          .bfloat16_only_on_cards_that_have_it()
          .on_host({"seq_len"})
          .reported_as("_npu_flash_attention"));

  define(m, declare<flash_attention>(
                "_npu_flash_attention(Tensor query, Tensor key, Tensor value, Tensor mask, Tensor "
                "seq_len, "
                "float scale_value, int num_heads, int num_kv_heads, Tensor(a!) out) -> ()")
                .on_host({"seq_len"})
                .composite()
                .in_atb()
                .in_torch_npu(
                    "Fill ``out`` for sequences that lie end to end. A float16 mask is added; in a "
                    "bfloat16 one, 1 hides."));

  define(m, declare<flash_attention_unpad>(
                "_npu_flash_attention_unpad(Tensor query, Tensor key, Tensor value, Tensor "
                "seq_len, float "
                "scale_value, int num_heads, int num_kv_heads, Tensor(a!) out) -> ()")
                .on_host({"seq_len"})
                .composite()
                .in_atb()
                .in_torch_npu("As :func:`_npu_flash_attention`, with nothing hidden."));
}

}  // namespace npu_emu::attention

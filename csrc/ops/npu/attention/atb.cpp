// The attentions of Huawei's ATB library. They take lengths, not running totals, and fill `out`.
#include <numeric>

#include "dispatch/in_place.h"
#include "ops/npu/attention/serving.h"
#include "ops/npu/cache.h"
#include "ops/npu/indices.h"

namespace npu_emu::attention {
namespace {

// The head size of the values, which follows from the number of elements of `out`.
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

// The request that all the paged functions start from. `width` is the head size of `values`.
Request paged_request(Call& call, const NamedArguments& given, const Tensor& values,
                      const c10::SymInt& width) {
  const Tensor& query = given.tensor("query");
  Request request{query,
                  {},
                  {},
                  "TND",
                  given.integer("num_heads"),
                  given.integer("num_kv_heads"),
                  given.real("scale_value"),
                  {},
                  to_integers(given.tensor("context_lens"))};
  check_head_counts(call, request.heads, request.key_heads);
  request.pages = {
      given.tensor("block_table"),
      checked_rows(call, "key_cache", given.tensor("key_cache"), CacheLayout::kEither,
                   {request.key_heads, query.sym_size(2)}),
      checked_rows(call, "value_cache", values, CacheLayout::kEither, {request.key_heads, width})};
  return request;
}

// Each token is a sequence of its own.
Request for_decoding(Call& call, const NamedArguments& given, Request request) {
  check_shape(call, "context_lens", given.tensor("context_lens"), {request.query.sym_size(0)});
  request.query = request.query.unsqueeze(1);
  request.layout = "BSND";
  return request;
}

// The running totals of the lengths of sequences that lie end to end.
std::vector<int64_t> running_totals(Call& call, const Tensor& lengths, const Tensor& query) {
  check_rank(call, "seq_len", lengths, 1, 1);
  std::vector<int64_t> totals = to_integers(lengths);
  for (const int64_t length : totals)
    call.limit(kEveryProduct, length >= 0, "seq_len holds ", length, ", expected plain lengths");
  std::partial_sum(totals.begin(), totals.end(), totals.begin());
  if (!totals.empty()) {
    call.limit(kEveryProduct, totals.back() <= query.size(0), "seq_len adds up to ", totals.back(),
               ", expected plain lengths of at most ", query.size(0), " tokens in all");
  }
  return totals;
}

Request request_for_out(Call& call, const NamedArguments& given) {
  return paged_request(call, given, given.tensor("value_cache"),
                       value_size(call, given.tensor("query"), given.tensor("out")));
}

Tensor paged(Call& call, const NamedArguments& given) {
  return run_like(given.tensor("out"), call,
                  for_decoding(call, given, request_for_out(call, given)));
}

// The keys also serve as the values. The result is then cut to mla_vheadsize columns.
Tensor paged_mla(Call& call, const NamedArguments& given) {
  const Tensor& query = given.tensor("query");
  const Tensor& out = given.tensor("out");
  const int64_t width = given.integer("mla_vheadsize");
  check_rank(call, "query", query, 3, 3);
  check_writable(call, "out", out);
  call.require(may_hold(query.sym_size(2).sym_le(576)), "query has head size ", query.sym_size(2),
               ", expected at most 576");
  call.require(width > 0 && may_hold(query.sym_size(2).sym_ge(width)), "mla_vheadsize is ", width,
               ", expected 1 to ", query.sym_size(2));
  call.require(may_equal(out.sym_numel(), query.sym_size(0) * query.sym_size(1) * width),
               "out has shape ", out.sym_sizes(), ", expected heads of ", width, " for ",
               query.sym_sizes());
  const Request request = for_decoding(
      call, given, paged_request(call, given, given.tensor("key_cache"), query.sym_size(2)));
  const Tensor whole = std::get<0>(Inference(call, request).run(call));
  return whole.slice(3, 0, width).clone(at::MemoryFormat::Contiguous).view_symint(out.sym_sizes());
}

// Each sequence has seq_len new tokens.
Request for_chunks(Call& call, const NamedArguments& given) {
  Request request = request_for_out(call, given);
  request.query_lengths = running_totals(call, given.tensor("seq_len"), request.query);
  check_shape(call, "context_lens", given.tensor("context_lens"),
              given.tensor("seq_len").sym_sizes());
  return request;
}

Tensor splitfuse(Call& call, const NamedArguments& given) {
  Request request = for_chunks(call, given);
  const Tensor& mask = given.tensor("mask");
  call.require(mask.dim() == 2 || (mask.dim() == 4 && is_one(mask.sym_size(0))), "mask has shape ",
               mask.sym_sizes(), ", expected [T, S] or [1, S / 16, T, 16]");
  request.bias_of_tokens = mask.dim() == 2 ? mask : rows_of_tiled(mask).flatten(2)[0];
  return run_like(given.tensor("out"), call, request);
}

Tensor qlens(Call& call, const NamedArguments& given) {
  Request request = for_chunks(call, given);
  check_shape(call, "mask", given.tensor("mask"), {128, 128});
  request.is_causal = true;
  return run_like(given.tensor("out"), call, request);
}

// The body of a public function. It calls the private operator `Compute` with the same arguments,
// and stores the result in `out`.
template <const Operator& Compute>
void filling_out(Call& call, const NamedArguments& given) {
  call.conclude();
  Stack stack = given.values().vec();
  Compute.dispatch(stack);
  store_in(given.tensor("out"), stack[0].toTensor());
}

const Operator kPagedMla("_paged_attention_mla");
const Operator kSplitfuse("_paged_attention_splitfuse");
const Operator kQlens("_flash_attention_qlens");

const std::string kPagedArguments =
    "Tensor query, Tensor key_cache, Tensor value_cache, int num_kv_heads, int num_heads, "
    "float scale_value, Tensor block_table, Tensor context_lens";

const Operator kPaged("_paged_attention");

void paged_attention(const Tensor& query, const Tensor& key_cache, const Tensor& value_cache,
                     int64_t key_heads, int64_t heads, double scale, const Tensor& table,
                     const Tensor& lengths, const Tensor& out) {
  store_in(out, kPaged.call(query, key_cache, value_cache, key_heads, heads, scale, table, lengths,
                            out));
}

// Returns the mask as [B or 1, 1, S, S].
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
  check_head_counts(call, heads, key_heads);
  const std::vector<int64_t> totals = running_totals(call, lengths, query);
  for (const int64_t length : to_integers(lengths)) {
    if (mask && mask->dim() >= 2)
      call.require(length <= mask->size(-2), "mask has shape ", mask->sizes(),
                   ", expected at least ", length, " rows");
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
  constexpr std::string_view kGatherBlocks =
      "Gather each sequence's blocks, and use torch's scaled_dot_product_attention";
  define(m, declare<paged>("_paged_attention(" + kPagedArguments + ", Tensor out) -> Tensor")
                .device_call("PagedAttentionOperation")
                .accepts(kA2 | k310P, {{"query", kF16 | kBF16},
                                       {"key_cache", same_as("query")},
                                       {"value_cache", same_as("query")},
                                       {"block_table", kI32},
                                       {"context_lens", kI32},
                                       {"out", same_as("query")}})
                .advises_if_lacking(kGatherBlocks)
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

  define(m, declare<small_workspace>("_npu_paged_attention_get_workspace(" + kPagedArguments +
                                     ", Tensor out) -> Tensor")
                .on_host({"context_lens"})
                .composite()
                .in_atb()
                .in_torch_npu(kDocOfWorkspace));

  const std::string of_mla =
      "(Tensor query, Tensor key_cache, int num_kv_heads, int num_heads, float scale_value, "
      "Tensor block_table, Tensor context_lens, int mla_vheadsize, ";
  define(m, declare<paged_mla>("_paged_attention_mla" + of_mla + "Tensor out) -> Tensor")
                .device_call("PagedAttentionOperation")
                .accepts(kA2, {{"query", kF16 | kBF16},
                               {"key_cache", same_as("query")},
                               {"block_table", kI32},
                               {"context_lens", kI32},
                               {"out", same_as("query")}})
                .advises_if_lacking(kGatherBlocks)
                .on_host({"context_lens"})
                .reported_as("_npu_paged_attention_mla"));

  define(m, declare<filling_out<kPagedMla>>("_npu_paged_attention_mla" + of_mla +
                                            "Tensor(a!) out) -> ()")
                .on_host({"context_lens"})
                .composite()
                .in_atb()
                .in_torch_npu("As :func:`_npu_paged_attention`. The values are the first "
                              "``mla_vheadsize`` columns of the keys."));

  const std::string caches =
      "(Tensor query, Tensor key_cache, Tensor value_cache, Tensor block_table, ";
  const std::string heads = "int num_kv_heads, int num_heads, float scale_value, ";
  const std::initializer_list<ArgumentRule> of_chunks{
      {"query", kF16 | kBF16}, {"key_cache", same_as("query")}, {"value_cache", same_as("query")},
      {"block_table", kI32},   {"context_lens", kI32},          {"mask", same_as("query")},
      {"seq_len", kI32},       {"out", same_as("query")}};

  const std::string of_splitfuse =
      caches + "Tensor context_lens, Tensor mask, Tensor seq_len, " + heads;
  define(m,
         declare<splitfuse>("_paged_attention_splitfuse" + of_splitfuse + "Tensor out) -> Tensor")
             .device_call("PagedAttentionOperation")
             .accepts(kA2 | k310P, of_chunks)
             .advises_if_lacking(kGatherBlocks)
             .bfloat16_only_on_cards_that_have_it()
             .on_host({"context_lens", "seq_len"})
             .reported_as("_npu_paged_attention_splitfuse"));

  define(m, declare<filling_out<kSplitfuse>>("_npu_paged_attention_splitfuse" + of_splitfuse +
                                             "Tensor(a!) out) -> ()")
                .on_host({"context_lens", "seq_len"})
                .composite()
                .in_atb()
                .in_torch_npu(
                    "Fill ``out`` for ``seq_len`` new tokens of each sequence. ``mask`` has a "
                    "row for each token, and is added."));

  const std::string of_qlens =
      caches + "Tensor mask, Tensor seq_len, Tensor context_lens, " + heads;
  define(m, declare<qlens>("_flash_attention_qlens" + of_qlens + "Tensor out) -> Tensor")
                .device_call("SelfAttentionOperation")
                .accepts(kA2, of_chunks)
                .advises_if_lacking(kGatherBlocks)
                .on_host({"context_lens", "seq_len"})
                .reported_as("_npu_flash_attention_qlens"));

  define(m, declare<filling_out<kQlens>>("_npu_flash_attention_qlens" + of_qlens +
                                         "Tensor(a!) out) -> ()")
                .on_host({"context_lens", "seq_len"})
                .composite()
                .in_atb()
                .in_torch_npu("Fill ``out`` with the causal attention of ``seq_len`` new tokens of "
                              "each sequence."));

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
                "_npu_flash_attention(Tensor query, Tensor key, Tensor value, Tensor mask, "
                "Tensor seq_len, float scale_value, int num_heads, int num_kv_heads, "
                "Tensor(a!) out) -> ()")
                .on_host({"seq_len"})
                .composite()
                .in_atb()
                .in_torch_npu(
                    "Fill ``out`` for sequences that lie end to end. A float16 mask is added; in a "
                    "bfloat16 one, 1 hides."));

  define(m, declare<flash_attention_unpad>(
                "_npu_flash_attention_unpad(Tensor query, Tensor key, Tensor value, "
                "Tensor seq_len, float scale_value, int num_heads, int num_kv_heads, "
                "Tensor(a!) out) -> ()")
                .on_host({"seq_len"})
                .composite()
                .in_atb()
                .in_torch_npu("As :func:`_npu_flash_attention`, with nothing hidden."));
}

}  // namespace npu_emu::attention

// npu_fused_infer_attention_score, its second version, and its two older forms.
#include "dispatch/in_place.h"
#include "ops/npu/attention/serving.h"
#include "ops/npu/cache.h"
#include "rules/contains.h"
#include "rules/prose.h"

namespace npu_emu::attention {
namespace {

constexpr Dtypes kMasks = kBool | kU8 | kI8 | kNone;

// A meta call gets no lengths: reading symbolic ones would compile a graph for each step.
std::vector<int64_t> lengths_in(const NamedArguments& given, std::string_view name) {
  std::vector<int64_t> values;
  if (given[name].isNone() || given.tensor("query").is_meta()) return values;
  for (const c10::SymInt& length : given[name].toSymIntVector())
    values.push_back(length.guard_int(__FILE__, __LINE__));
  return values;
}

// The arguments that all three functions have.
Request request_of(const NamedArguments& given, std::string_view scale) {
  Request request{given.tensor("query"),      given.tensor("key"),
                  given.tensor("value"),      given.text("input_layout"),
                  given.integer("num_heads"), given.integer("num_key_value_heads"),
                  given.real(scale)};
  request.bias = given.optional("pse_shift");
  return request;
}

Visibility visibility_of(const NamedArguments& given) {
  return {given.optional("atten_mask"), given.integer("sparse_mode"), given.integer("pre_tokens"),
          given.integer("next_tokens")};
}

void check_layout(Call& call, std::string_view layout, const std::vector<std::string_view>& known) {
  if (contains(known, layout)) return;
  call.require(false, "input_layout is '", layout, "', expected ",
               in_words(known, "or", [](auto name) { return name; }));
}

Tensor checked_cache_rows(Call& call, const char* name, const Tensor& cache, int64_t key_heads,
                          int64_t block_size) {
  check_rank(call, name, cache, 3, 5);
  Tensor rows = cache.dim() == 3 ? cache : rows_of_tiled(cache);
  call.require(may_equal(rows.sym_size(1), block_size) &&
                   (cache.dim() == 3 || may_equal(cache.sym_size(1), key_heads)),
               name, " has shape ", cache.sym_sizes(),
               ", expected [blocks, block_size, Nkv * D], [blocks, Nkv, block_size, D] or "
               "[blocks, Nkv, D / c, block_size, c], for Nkv = ",
               key_heads, " and block_size = ", block_size);
  return rows;
}

void add_pages(Call& call, Request& request, const NamedArguments& given) {
  const OptionalTensor table = given.optional("block_table");
  const int64_t block_size = given.integer("block_size");
  if (!table) return;
  call.require_with_limit(block_size > 0, block_size <= 1024, "block_size is ", block_size,
                          ", expected 1 to 1024");
  const auto rows = [&](const char* name, const Tensor& cache) {
    return checked_cache_rows(
        call, name, cache, request.key_heads == 0 ? request.heads : request.key_heads, block_size);
  };
  request.pages = {*table, rows("key", request.key), rows("value", request.value),
                   request.key_rope ? rows("key_rope", *request.key_rope) : Tensor()};
}

Inference checked(Call& call, const Request& request) {
  Inference inference(call, request);
  const c10::SymInt width = inference.query().sym_size(3);
  call.require_on(kWithSizeLimits, may_hold(width.sym_le(512)), "query has head size ", width,
                  ", expected at most 512");
  if (request.layout.substr(0, 3) == "TND" && !request.query_rope &&
      !request.query_lengths.empty()) {
    const int64_t tokens = request.query.size(0);
    call.require(request.query_lengths.back() == tokens, request.query_lengths_name, " ends with ",
                 request.query_lengths.back(), ", expected the running total of all ", tokens,
                 " tokens");
  }
  return inference;
}

// If each sequence has one query, a full mask alone decides what is hidden, as in sparse_mode 1.
void let_full_mask_decide(Request& request) {
  const auto tokens =
      static_cast<int64_t>(request.layout.substr(0, request.layout.find('_')).find('S'));
  Visibility& visibility = request.visibility;
  if (tokens >= 0 && tokens < request.query.dim() && is_one(request.query.sym_size(tokens)) &&
      visibility.mask && !visibility.has_compressed_shape() && 0 <= visibility.mode &&
      visibility.mode <= 4)
    visibility.mode = 1;
}

// The arguments that both versions take, under their names in the first version.
Request fused_request(Call& call, const NamedArguments& given) {
  const std::string_view layout = given.text("input_layout");
  call.emulate_only_if(kEveryProduct, layout != "NSD", "input_layout NSD is not emulated");
  check_layout(call, layout,
               {"BSH", "BSND", "BNSD", "TND", "NTD", "BNSD_BSND", "BSH_BNSD", "BSND_BNSD",
                "NTD_TND", "TND_NTD", "BSH_NBSD", "BSND_NBSD", "BNSD_NBSD"});
  Request request = request_of(given, "scale");
  request.query_lengths = lengths_in(given, "actual_seq_lengths");
  request.key_lengths = lengths_in(given, "actual_seq_lengths_kv");
  request.visibility = visibility_of(given);
  request.query_rope = given.optional("query_rope");
  request.key_rope = given.optional("key_rope");
  request.key_antiquant = {given.optional("key_antiquant_scale"),
                           given.optional("key_antiquant_offset")};
  request.value_antiquant = {given.optional("value_antiquant_scale"),
                             given.optional("value_antiquant_offset")};
  request.inner_precise = given.integer("inner_precise");
  add_pages(call, request, given);
  let_full_mask_decide(request);
  return request;
}

TensorPair run_fused(Call& call, const Request& request, bool returns_lse) {
  const auto [out, lse] = checked(call, request).run(call);
  return {out, returns_lse ? lse : lse.new_empty({0})};
}

TensorPair fused_infer(Call& call, const NamedArguments& given) {
  Request request = fused_request(call, given);
  const c10::IValue& key_lengths = given["actual_seq_lengths_kv"];
  if (!key_lengths.isNone() && !key_lengths.toListRef().empty())
    request.key_padding = given.optional("kv_padding_size");
  const bool is_plain = request.layout.find('T') == std::string_view::npos && !request.pages &&
                        !request.visibility.mask && !request.bias;
  call.emulate_only_if(
      kEveryProduct, is_plain || !request.key_padding,
      "kv_padding_size with TND, NTD, a block_table, a mask or pse_shift is not emulated");
  return run_fused(call, request, given.flag("softmax_lse_flag"));
}

constexpr auto kNamesOfV2 =
    std::to_array<NamedArguments::Renaming>({{"actual_seq_lengths", "actual_seq_qlen"},
                                             {"actual_seq_lengths_kv", "actual_seq_kvlen"},
                                             {"key_antiquant_scale", "dequant_scale_key"},
                                             {"key_antiquant_offset", "dequant_offset_key"},
                                             {"value_antiquant_scale", "dequant_scale_value"},
                                             {"value_antiquant_offset", "dequant_offset_value"},
                                             {"num_heads", "num_query_heads"},
                                             {"scale", "softmax_scale"},
                                             {"softmax_lse_flag", "return_softmax_lse"}});

TensorPair fused_infer_v2(Call& call, const NamedArguments& given) {
  const bool returns_lse = given.flag("return_softmax_lse");
  call.emulate_only_if(kEveryProduct, given.integer("sparse_mode") != 9,
                       "sparse_mode 9 is not emulated");
  call.emulate_only_if(kEveryProduct, !returns_lse || given["learnable_sink"].isNone(),
                       "learnable_sink with return_softmax_lse is not emulated");
  Request request = fused_request(call, given.renamed(kNamesOfV2));
  request.sink = given.optional("learnable_sink");
  request.query_lengths_name = "actual_seq_qlen";
  request.key_lengths_name = "actual_seq_kvlen";
  return run_fused(call, request, returns_lse);
}

const std::string kArguments =
    "Tensor query, Tensor key, Tensor value, *, Tensor? pse_shift=None, Tensor? atten_mask=None, "
    "SymInt[]? actual_seq_lengths=None, SymInt[]? actual_seq_lengths_kv=None, "
    "Tensor? dequant_scale1=None, Tensor? quant_scale1=None, Tensor? dequant_scale2=None, "
    "Tensor? quant_scale2=None, Tensor? quant_offset2=None, Tensor? antiquant_scale=None, "
    "Tensor? antiquant_offset=None, Tensor? key_antiquant_scale=None, "
    "Tensor? key_antiquant_offset=None, Tensor? value_antiquant_scale=None, "
    "Tensor? value_antiquant_offset=None, Tensor? block_table=None, "
    "Tensor? query_padding_size=None, Tensor? kv_padding_size=None, "
    "Tensor? key_shared_prefix=None, Tensor? value_shared_prefix=None, "
    "SymInt[]? actual_shared_prefix_len=None, Tensor? query_rope=None, Tensor? key_rope=None, "
    "Tensor? key_rope_antiquant_scale=None, int num_heads=1, float scale=1.0, "
    "int pre_tokens=2147483647, int next_tokens=2147483647, str input_layout='BSH', "
    "int num_key_value_heads=0, int sparse_mode=0, int inner_precise=0, int block_size=0, "
    "int antiquant_mode=0, int key_antiquant_mode=0, int value_antiquant_mode=0, "
    "bool softmax_lse_flag=False";

const std::string kArgumentsOfV2 =
    "Tensor query, Tensor key, Tensor value, *, Tensor? query_rope=None, Tensor? key_rope=None, "
    "Tensor? pse_shift=None, Tensor? atten_mask=None, SymInt[]? actual_seq_qlen=None, "
    "SymInt[]? actual_seq_kvlen=None, Tensor? block_table=None, Tensor? dequant_scale_query=None, "
    "Tensor? dequant_scale_key=None, Tensor? dequant_offset_key=None, "
    "Tensor? dequant_scale_value=None, Tensor? dequant_offset_value=None, "
    "Tensor? dequant_scale_key_rope=None, Tensor? quant_scale_out=None, "
    "Tensor? quant_offset_out=None, Tensor? quant_scale_p=None, Tensor? learnable_sink=None, "
    "int num_query_heads=1, int num_key_value_heads=0, float softmax_scale=1.0, "
    "int pre_tokens=2147483647, int next_tokens=2147483647, str input_layout='BSH', "
    "int sparse_mode=0, int block_size=0, int query_quant_mode=0, int key_quant_mode=0, "
    "int value_quant_mode=0, int inner_precise=0, bool return_softmax_lse=False, "
    "int? query_dtype=None, int? key_dtype=None, int? value_dtype=None, "
    "int? query_rope_dtype=None, int? key_rope_dtype=None, int? key_shared_prefix_dtype=None, "
    "int? value_shared_prefix_dtype=None, int? dequant_scale_query_dtype=None, "
    "int? dequant_scale_key_dtype=None, int? dequant_scale_value_dtype=None, "
    "int? dequant_scale_key_rope_dtype=None, int? out_dtype=None";
const std::string kWithOut = ", Tensor? workspace=None, Tensor(a!)[] out) -> (Tensor, Tensor)";

// The arguments of the plain function come before the two of kWithOut.
TensorPair fill_out(Call& call, const Operator& plain, const NamedArguments& given) {
  call.conclude();
  const std::vector<Tensor> out = given["out"].toTensorVector();
  const size_t filled = given.flag("softmax_lse_flag") ? 2 : 1;
  TORCH_CHECK(out.size() == 2, "npu_emu: out must be [attention, lse]");
  Stack results(given.values().begin(), given.values().end() - 2);
  plain.dispatch(results);
  for (size_t i = 0; i < filled; ++i) {
    const Tensor& result = results[i].toTensor();
    TORCH_CHECK(has_shape(out[i], result.sym_sizes()) && out[i].dtype() == result.dtype() &&
                    out[i].device() == result.device(),
                "npu_emu: out[", i, "] must be a ", torch_name(result.scalar_type()),
                " tensor of shape ", result.sym_sizes(), " on ", result.device());
  }
  if (filled == 2) check_may_store(out[1], results[1].toTensor());
  for (size_t i = 0; i < filled; ++i) store_in(out[i], results[i].toTensor());
  return {out[0], out[1]};
}

TensorPair fused_infer_out(Call& call, const NamedArguments& given) {
  static const Operator plain("npu_fused_infer_attention_score");
  return fill_out(call, plain, given);
}

TensorPair fused_infer_v2_out(Call& call, const NamedArguments& given) {
  static const Operator plain("npu_fused_infer_attention_score_v2");
  return fill_out(call, plain, given.renamed(kNamesOfV2));
}

constexpr const char* kDocOfV2 =
    "As :func:`npu_fused_infer_attention_score`, under other argument names, and with a sink.";
constexpr const char* kDoc =
    "Attention for inference, over plain or paged keys. ``scale`` defaults to 1, and a nonzero "
    "mask entry hides. Return the result and ``lse``.";

Tensor run_older(Call& call, const Request& request) {
  const Inference inference = checked(call, request);
  call.require(request.heads <= 64 * inference.key_heads(), "there are ", request.heads,
               " query heads, expected at most 64 for each key head");
  call.require_on(k310P, !request.bias, "pse_shift is given, expected None");
  return std::get<0>(inference.run(call));
}

Tensor prompt(Call& call, const NamedArguments& given) {
  using Integers = std::vector<int64_t>;
  Request request = request_of(given, "scale_value");
  check_layout(call, request.layout, {"BSH", "BSND", "BNSD", "BNSD_BSND", "TND"});
  request.query_lengths = given.optional<Integers>("actual_seq_lengths").value_or(Integers());
  request.key_lengths = given.optional<Integers>("actual_seq_lengths_kv").value_or(Integers());
  request.visibility = visibility_of(given);
  int64_t& mode = request.visibility.mode;
  if (10 <= mode && mode <= 14) mode -= 10;
  const Tensor& query = request.query;
  call.require_on(k310P, request.query_lengths.empty() && request.key_lengths.empty(),
                  "a list of lengths is given, expected None");
  call.require_on(k310P, mode == 0, "sparse_mode is ", mode, ", expected 0");
  call.require_on(k310P, request.key_heads == 0 || request.key_heads == request.heads,
                  "num_key_value_heads is ", request.key_heads, ", expected num_heads");
  call.require_on(k310P, query.dim() == 0 || may_hold(query.sym_size(0).sym_le(128)),
                  "query has shape ", query.sym_sizes(), ", expected at most 128 batches");
  return run_older(call, request);
}

Tensor incre(Call& call, const NamedArguments& given) {
  Request request = request_of(given, "scale_value");
  const Tensor& query = request.query;
  check_layout(call, request.layout, {"BSH", "BSND", "BNSD"});
  const auto tokens = static_cast<int64_t>(request.layout.find('S'));
  call.require(query.dim() > tokens && may_equal(query.sym_size(tokens), 1), "query has shape ",
               query.sym_sizes(), ", expected one token in each sequence");
  request.key_lengths = lengths_in(given, "actual_seq_lengths");
  request.visibility = {given.optional("atten_mask"), 1, 0, 0};
  request.inner_precise = given.integer("inner_precise");
  add_pages(call, request, given);
  return run_older(call, request);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<fused_infer_out>("npu_fused_infer_attention_score.out(" + kArguments + kWithOut)
                .composite()
                .in_torch_npu(kDoc));

  define(m,
         declare<fused_infer>("npu_fused_infer_attention_score(" + kArguments +
                              ") -> (Tensor, Tensor)")
             .device_call("aclnnFusedInferAttentionScoreV3", kTilingError)
             .accepts(kA2, {{"query", kF16 | kBF16},
                            {"key", same_as("query") | kI8},
                            {"value", same_as("key")},
                            {"pse_shift", same_as("query") | kNone},
                            {"atten_mask", kMasks},
                            {"block_table", kI32 | kNone},
                            {"query_rope", same_as("query") | kNone},
                            {"key_rope", same_as("query") | kNone},
                            {"key_antiquant_scale", kFloats | kNone},
                            {"key_antiquant_offset", kFloats | kNone},
                            {"value_antiquant_scale", kFloats | kNone},
                            {"value_antiquant_offset", kFloats | kNone},
                            {"kv_padding_size", kI64 | kNone}})
             .advises_if_lacking(kUsePlainAttention)
             .does_not_emulate(kA2, {{"query", kI8}})
             .does_not_emulate(kA2, {{"key", kI32}})
             .does_not_emulate({"dequant_scale1", "quant_scale1", "dequant_scale2", "quant_scale2",
                                "quant_offset2", "antiquant_scale", "antiquant_offset",
                                "query_padding_size", "key_shared_prefix", "value_shared_prefix",
                                "actual_shared_prefix_len", "key_rope_antiquant_scale",
                                "antiquant_mode", "key_antiquant_mode", "value_antiquant_mode"})
             .in_torch_npu(kDoc));

  define(m, declare<small_workspace>("_npu_fused_infer_attention_score_get_max_workspace(" +
                                     kArguments + ") -> Tensor")
                .composite()
                .in_torch_npu(kDocOfWorkspace));

  define(m, declare<fused_infer_v2_out>("npu_fused_infer_attention_score_v2.out(" + kArgumentsOfV2 +
                                        kWithOut)
                .composite()
                .in_torch_npu(kDocOfV2));

  define(m, declare<fused_infer_v2>("npu_fused_infer_attention_score_v2(" + kArgumentsOfV2 +
                                    ") -> (Tensor, Tensor)")
                .device_call("aclnnFusedInferAttentionScoreV4", kTilingError)
                .accepts(kA2, {{"query", kF16 | kBF16},
                               {"key", same_as("query") | kI8},
                               {"value", same_as("key")},
                               {"pse_shift", same_as("query") | kNone},
                               {"atten_mask", kMasks},
                               {"block_table", kI32 | kNone},
                               {"query_rope", same_as("query") | kNone},
                               {"key_rope", same_as("query") | kNone},
                               {"dequant_scale_key", kFloats | kNone},
                               {"dequant_offset_key", kFloats | kNone},
                               {"dequant_scale_value", kFloats | kNone},
                               {"dequant_offset_value", kFloats | kNone},
                               {"learnable_sink", kFloats | kNone}})
                .advises_if_lacking(kUsePlainAttention)
                .does_not_emulate(kA2, {{"query", kI8}})
                .does_not_emulate(kA2, {{"key", kI32}})
                .does_not_emulate({"dequant_scale_query",
                                   "dequant_scale_key_rope",
                                   "quant_scale_out",
                                   "quant_offset_out",
                                   "quant_scale_p",
                                   "query_quant_mode",
                                   "key_quant_mode",
                                   "value_quant_mode",
                                   "query_dtype",
                                   "key_dtype",
                                   "value_dtype",
                                   "query_rope_dtype",
                                   "key_rope_dtype",
                                   "key_shared_prefix_dtype",
                                   "value_shared_prefix_dtype",
                                   "dequant_scale_query_dtype",
                                   "dequant_scale_key_dtype",
                                   "dequant_scale_value_dtype",
                                   "dequant_scale_key_rope_dtype",
                                   "out_dtype"})
                .in_torch_npu(kDocOfV2));

  define(m, declare<small_workspace>("_npu_fused_infer_attention_score_v2_get_max_workspace(" +
                                     kArgumentsOfV2 + ") -> Tensor")
                .composite()
                .in_torch_npu(kDocOfWorkspace));

  define(
      m,
      declare<prompt>(
          "npu_prompt_flash_attention(Tensor query, Tensor key, Tensor value, *, "
          "Tensor? padding_mask=None, Tensor? atten_mask=None, Tensor? pse_shift=None, "
          "int[]? actual_seq_lengths=None, Tensor? deq_scale1=None, Tensor? quant_scale1=None, "
          "Tensor? deq_scale2=None, Tensor? quant_scale2=None, Tensor? quant_offset2=None, "
          "int num_heads=1, float scale_value=1.0, int pre_tokens=2147483647, int next_tokens=0, "
          "str input_layout='BSH', int num_key_value_heads=0, int[]? actual_seq_lengths_kv=None, "
          "int sparse_mode=0) -> Tensor")
          .device_call("aclnnPromptFlashAttentionV3", kTilingError)
          .accepts(kA2 | k310P, {{"query", kF16 | kBF16},
                                 {"key", same_as("query")},
                                 {"value", same_as("query")},
                                 {"pse_shift", same_as("query") | kNone},
                                 {"atten_mask", kMasks}})
          .advises_if_lacking(kUsePlainAttention)
          .bfloat16_only_on_cards_that_have_it()
          .retired_on(k950,
                      "Interface npu_prompt_flash_attention is no longer supported on Ascend950")
          .does_not_emulate(kA2 | k310P, {{"key", kI8}})
          .ignores({"padding_mask"})
          .does_not_emulate(
              {"deq_scale1", "quant_scale1", "deq_scale2", "quant_scale2", "quant_offset2"})
          .in_torch_npu(
              "Attention over a prompt. Only a mask makes it causal, and a nonzero entry hides."));

  define(
      m,
      declare<incre>(
          "npu_incre_flash_attention(Tensor query, Tensor key, Tensor value, *, "
          "Tensor? padding_mask=None, Tensor? atten_mask=None, Tensor? pse_shift=None, "
          "SymInt[]? actual_seq_lengths=None, Tensor? antiquant_scale=None, "
          "Tensor? antiquant_offset=None, Tensor? block_table=None, Tensor? dequant_scale1=None, "
          "Tensor? quant_scale1=None, Tensor? dequant_scale2=None, Tensor? quant_scale2=None, "
          "Tensor? quant_offset2=None, Tensor? kv_padding_size=None, int num_heads=1, "
          "float scale_value=1.0, str input_layout='BSH', int num_key_value_heads=0, "
          "int block_size=0, int inner_precise=1) -> Tensor")
          .device_call("aclnnIncreFlashAttentionV4", kTilingError)
          .accepts(kA2 | k310P, {{"query", kF16 | kBF16},
                                 {"key", same_as("query")},
                                 {"value", same_as("query")},
                                 {"pse_shift", same_as("query") | kNone},
                                 {"atten_mask", kMasks},
                                 {"block_table", kI32 | kNone}})
          .advises_if_lacking(kUsePlainAttention)
          .bfloat16_only_on_cards_that_have_it()
          .retired_on(k950,
                      "Interface npu_incre_flash_attention is no longer supported on Ascend950")
          .does_not_emulate(kA2 | k310P, {{"key", kI8 | kI32}})
          .ignores({"padding_mask"})
          .does_not_emulate({"antiquant_scale", "antiquant_offset", "dequant_scale1",
                             "quant_scale1", "dequant_scale2", "quant_scale2", "quant_offset2",
                             "kv_padding_size"})
          .in_torch_npu(
              "Attention of one new token. ``actual_seq_lengths`` are the lengths of the keys."));
}

}  // namespace npu_emu::attention

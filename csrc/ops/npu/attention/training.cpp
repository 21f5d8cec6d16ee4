// npu_fusion_attention and its gradient.
#include <ATen/ops/randint.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include <algorithm>
#include <cctype>

#include "judge/capturing.h"
#include "judge/warnings.h"
#include "ops/npu/attention/flash.h"
#include "ops/npu/attention/layout.h"
#include "ops/support/formats.h"

namespace npu_emu::attention {
namespace {

using Totals = std::optional<std::vector<int64_t>>;

// The device repeats each statistic to fill 32 bytes.
constexpr int64_t kRepeats = 8;

// The private operators start with these.
const std::string kSettings =
    "Tensor query, Tensor key, Tensor value, int head_num, str input_layout, Tensor? pse, Tensor? "
    "atten_mask, float scale, float keep_prob, int pre, int next, int[]? qlen, int[]? kvlen, int "
    "sparse_mode, str softmax_layout, Tensor? seed";

struct Settings {
  // Only the gradient's operators have an offset.
  explicit Settings(const NamedArguments& given, int64_t offset = 0) : offset(offset) {
    query = given.tensor("query");
    key = given.tensor("key");
    value = given.tensor("value");
    head_num = given.integer("head_num");
    input_layout = given.text("input_layout");
    pse = given.optional("pse");
    visibility = {given.optional("atten_mask"), given.integer("sparse_mode"), given.integer("pre"),
                  given.integer("next")};
    scale = given.real("scale");
    keep_prob = given.real("keep_prob");
    query_totals = given.optional<Totals::value_type>("qlen");
    key_totals = given.optional<Totals::value_type>("kvlen");
    softmax_layout = given.text("softmax_layout");
    seed = given.optional("seed");
  }

  Tensor query;
  Tensor key;
  Tensor value;
  int64_t head_num;
  std::string_view input_layout;
  OptionalTensor pse;
  Visibility visibility;
  double scale;
  double keep_prob;
  Totals query_totals;
  Totals key_totals;
  std::string_view softmax_layout;
  OptionalTensor seed;
  int64_t offset;
};

Layout checked_layout(Call& call, std::string_view spelling) {
  std::string axes(spelling);
  for (char& letter : axes)
    letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  call.require(axes == "BSH" || axes == "SBH" || axes == "BSND" || axes == "BNSD" || axes == "TND",
               "input_layout is '", spelling, "', expected BSH, SBH, BSND, BNSD or TND");
  return Layout(axes);
}

at::OptionalIntArrayRef as_list(const Totals& totals) {
  return totals ? at::OptionalIntArrayRef(*totals) : std::nullopt;
}

// Trailing zeros are padding.
size_t sequences_in(at::IntArrayRef query_totals, at::IntArrayRef key_totals) {
  size_t count = std::min(query_totals.size(), key_totals.size());
  while (count > 0 && query_totals[count - 1] == 0 && key_totals[count - 1] == 0) --count;
  return count;
}

// A call that has passed the checks that forward and backward share.
class Problem {
 public:
  Problem(Call& call, Settings given)
      : settings_(std::move(given)), layout_(checked_layout(call, settings_.input_layout)) {
    const int64_t mode = settings_.visibility.mode;
    call.require(0 <= mode && mode <= 8, "sparse_mode is ", mode, ", expected 0 to 8");
    call.emulate_only_if(kEveryProduct, mode <= 4, "sparse_mode ", mode, " is not emulated");
    call.require(0 < settings_.keep_prob && settings_.keep_prob <= 1, "keep_prob is ",
                 settings_.keep_prob, ", expected more than 0 and at most 1");
    call.require(settings_.softmax_layout.empty() ||
                     (settings_.softmax_layout == "TND" && layout_.is_packed()),
                 "softmax_layout is '", settings_.softmax_layout,
                 "', expected '', or 'TND' with that input_layout");
    check_tensors(call);
    check_lengths(call);
    check_mask(call);
    check_pse(call);
  }

  c10::SymDimVector result_shape() const { return layout_.shape_of(heads_.result_shape()); }

  c10::SymDimVector statistics_shape() const {
    const c10::SymIntArrayRef sizes = heads_.query.sym_sizes();
    if (layout_.is_packed()) return {sizes[2], sizes[1], kRepeats};
    return {sizes[0], sizes[1], sizes[2], kRepeats};
  }

  // One sequence's part of a tensor that is shaped like the query or the result.
  Tensor rows(const Tensor& tensor, size_t index) const {
    return queries_[index].of(layout_.view(tensor, settings_.head_num));
  }
  Tensor keys(const Tensor& tensor, size_t index) const {
    return keys_[index].of(layout_.view(tensor, heads_.key.size(1)));
  }

  // As [N, Sq, 8], of a contiguous tensor.
  Tensor statistic(const Tensor& tensor, size_t index) const {
    const Extent& extent = queries_[index];
    if (!layout_.is_packed()) return tensor[extent.batch];
    const Tensor part = tensor.narrow(0, extent.start, extent.length);
    return settings_.softmax_layout.empty() ? part.view({part.size(1), extent.length, kRepeats})
                                            : part.transpose(0, 1);
  }

  void for_each_sequence(c10::function_ref<void(size_t, const Sequence&)> visit) const {
    if (layout_.is_packed()) warn_of_spare_tokens(queries_, heads_.query);
    const Tensor kept = dropout_bits();
    int64_t scores_before = 0;
    for (size_t i = 0; i < queries_.size(); ++i) {
      Sequence sequence{queries_[i].of(heads_.query), keys_[i].of(heads_.key),
                        keys_[i].of(heads_.value), settings_.scale};
      settings_.visibility.apply(sequence, queries_[i].batch);
      if (settings_.pse) sequence.bias = corner_of(*settings_.pse, queries_[i].batch, sequence);
      sequence.bias_factor = settings_.scale;
      sequence.keep_prob = settings_.keep_prob;
      if (kept.defined()) {
        sequence.kept = kept.narrow(0, scores_before, scores_of(i))
                            .view({settings_.head_num, queries_[i].length, keys_[i].length});
      }
      scores_before += scores_of(i);
      visit(i, sequence);
    }
  }

 private:
  int64_t scores_of(size_t index) const {
    return settings_.head_num * queries_[index].length * keys_[index].length;
  }

  Tensor dropout_bits() const {
    static const Operator generate("dropout_gen_mask");
    static const Operator unpack("_unpack_mask");
    if (settings_.keep_prob == 1) return {};
    std::vector<int64_t> shape{0};
    for (size_t i = 0; i < queries_.size(); ++i) shape[0] += scores_of(i);
    const Unjudged parts;
    return unpack.call(generate.call(shape, 1 - settings_.keep_prob,
                                     settings_.seed.value().item<int64_t>(), settings_.offset),
                       shape);
  }

  void check_tensors(Call& call) {
    check_head_counts(call, settings_.head_num, 1);
    heads_.query = layout_.checked_view(call, "query", settings_.query, settings_.head_num);
    check_rank(call, "key", settings_.key, settings_.query.dim(), settings_.query.dim());
    const c10::SymInt width = heads_.query.sym_size(3);
    call.require(may_hold(width.sym_ge(1)) && may_hold(width.sym_le(768)), "query has head size ",
                 width, ", expected 1 to 768");
    const c10::SymInt key_heads = layout_.has('H') ? settings_.key.sym_size(-1) / width
                                                   : layout_.view(settings_.key, 1).sym_size(1);
    check_head_counts(call, settings_.head_num, key_heads);
    heads_.key = layout_.checked_view(call, "key", settings_.key, key_heads);
    heads_.value = layout_.checked_view(call, "value", settings_.value, key_heads);
    check_heads(call, heads_);
    call.require(may_hold(heads_.value.sym_size(3).sym_le(width)), "value has head size ",
                 heads_.value.sym_size(3), ", expected at most ", width);
  }

  void check_lengths(Call& call) {
    const at::OptionalIntArrayRef of_query = as_list(settings_.query_totals);
    const at::OptionalIntArrayRef of_key = as_list(settings_.key_totals);
    call.require(!layout_.is_packed() || (of_query && of_key && of_query->size() == of_key->size()),
                 "TND needs actual_seq_qlen and actual_seq_kvlen, expected to be equally long");
    if (may_be_symbolic(heads_.query)) return;
    if (layout_.is_packed()) {
      const size_t count = sequences_in(*of_query, *of_key);
      queries_ = from_totals(call, "actual_seq_qlen", of_query->slice(0, count), heads_.query);
      keys_ = from_totals(call, "actual_seq_kvlen", of_key->slice(0, count), heads_.key);
    } else {
      queries_ = from_lengths(call, "query", {}, heads_.query.size(0), heads_.query.size(2));
      keys_ = from_lengths(call, "key", {}, heads_.key.size(0), heads_.key.size(2));
    }
  }

  void check_mask(Call& call) {
    OptionalTensor& mask = settings_.visibility.mask;
    if (!mask) return;
    const c10::SymIntArrayRef sizes = heads_.query.sym_sizes();
    const c10::SymInt keys = heads_.key.sym_size(2);
    if (settings_.visibility.is_compressed()) {
      check_rank(call, "atten_mask", *mask, 2, 2);
      return settings_.visibility.check_compressed(call);
    }
    if (!layout_.is_packed()) {
      call.require(has_shape(*mask, {sizes[2], keys}) || has_shape(*mask, {1, 1, sizes[2], keys}) ||
                       has_shape(*mask, {sizes[0], 1, sizes[2], keys}) ||
                       has_shape(*mask, {sizes[0], sizes[1], sizes[2], keys}),
                   "atten_mask has shape ", mask->sym_sizes(), ", expected [Sq, Skv] = [", sizes[2],
                   ", ", keys, "], alone or after [1, 1], [B, 1] or [B, N]");
    } else if (!may_be_symbolic(*mask) &&
               !has_shape(*mask, {longest_of(queries_), longest_of(keys_)})) {
      call.emulate_only_if(kEveryProduct, !has_shape(*mask, {sizes[2], keys}),
                           "a [T, T] atten_mask is not emulated");
      check_shape(call, "atten_mask", *mask, {longest_of(queries_), longest_of(keys_)});
    }
    if (mask->dim() == 2) mask = mask->unsqueeze(0).unsqueeze(0);
  }

  void check_pse(Call& call) const {
    if (!settings_.pse) return;
    const Tensor& pse = *settings_.pse;
    const c10::SymIntArrayRef sizes = heads_.query.sym_sizes();
    const c10::SymInt keys = heads_.key.sym_size(2);
    call.emulate_only_if(kEveryProduct, !layout_.is_packed(), "pse with TND is not emulated");
    if (has_shape(pse, {sizes[0], sizes[1], sizes[2], keys}) ||
        has_shape(pse, {1, sizes[1], sizes[2], keys}) ||
        has_shape(pse, {sizes[0], sizes[1], 1, keys})) {
      return;
    }
    call.emulate_only_if(kEveryProduct, pse.dim() != 4 || !may_equal(pse.sym_size(2), 1024),
                         "pse in its 1024-row form is not emulated");
    call.require(false, "pse has shape ", pse.sym_sizes(),
                 ", expected [B or 1, N, Sq, Skv] or [B, N, 1, Skv]");
  }

  Settings settings_;
  Layout layout_;
  Heads heads_;
  Extents queries_;
  Extents keys_;
};

TensorTriple fusion_forward(Call& call, const NamedArguments& given) {
  const Problem problem(call, Settings(given));
  const Tensor& query = given.tensor("query");
  const Tensor out = allocate_zeros(problem.result_shape(), query.scalar_type(), query.device());
  const Tensor max = allocate_zeros(problem.statistics_shape(), at::kFloat, query.device());
  const Tensor sum = allocate_zeros(problem.statistics_shape(), at::kFloat, query.device());
  if (!call.computes(max)) return {out, max, sum};
  problem.for_each_sequence([&](size_t i, const Sequence& sequence) {
    const Statistics statistics = attend(sequence, problem.rows(out, i));
    warn_of_blind_rows(sequence, statistics, given.integer("inner_precise"));
    problem.statistic(max, i).copy_(statistics.max);
    problem.statistic(sum, i).copy_(statistics.sum);
  });
  return {out, max, sum};
}

bool is_tnd(const c10::IValue& layout) {
  return layout.toStringRef().find_first_of("Tt") == 0;
}

// The gradient's operator takes the arguments of forward, and then its results.
std::vector<Tensor> backward_of_call(const Stack& arguments, const Stack& results,
                                     const Tensor& incoming) {
  static const Operator gradient("_npu_fusion_attention_grad");
  static const Operator with_pse("_npu_fusion_attention_pse_grad");
  constexpr size_t kPse = 5;
  const bool trains_pse = arguments[kPse].isTensor() && arguments[kPse].toTensor().requires_grad();
  Stack stack(arguments.begin(), arguments.end() - 1);  // without inner_precise
  stack.insert(stack.end(), results.begin(), results.end());
  stack.emplace_back(incoming);
  (trains_pse ? with_pse : gradient).dispatch(stack);
  return {stack[0].toTensor(),
          stack[1].toTensor(),
          stack[2].toTensor(),
          {},
          {},
          trains_pse ? stack[3].toTensor() : Tensor()};
}

const Operator kForward("_npu_fusion_attention");

template <bool WithPse>
auto fusion_backward(Call& call, const NamedArguments& given) {
  const Problem problem(call, Settings(given, given.integer("offset")));
  const Tensor& dy = given.tensor("dy");
  const Tensor& out = given.tensor("attention_in");
  const Tensor& max = given.tensor("softmax_max");
  const Tensor& sum = given.tensor("softmax_sum");
  check_shape(call, "dy", dy, problem.result_shape());
  check_shape(call, "attention_in", out, problem.result_shape());
  check_shape(call, "softmax_max", max, problem.statistics_shape());
  check_shape(call, "softmax_sum", sum, problem.statistics_shape());
  const auto zeros_like = [&](std::string_view name) {
    const Tensor& x = given.tensor(name);
    return allocate_zeros(x.sym_sizes(), x.scalar_type(), x.device());
  };
  const Gradients all{zeros_like("query"), zeros_like("key"), zeros_like("value")};
  const Tensor of_pse = WithPse ? zeros_like("pse").to(at::kFloat) : Tensor();
  const auto results = [&] {
    if constexpr (WithPse) {
      return std::tuple(all.query, all.key, all.value, of_pse.to(dy.scalar_type()));
    } else {
      return std::tuple(all.query, all.key, all.value);
    }
  };
  if (!call.computes(max)) return results();
  if (WithPse) warn_of_undefined("The gradient of npu_fusion_attention's pse");
  const Statistics statistics{row_major(max), row_major(sum)};
  problem.for_each_sequence([&](size_t i, const Sequence& sequence) {
    const auto first_of = [&](const Tensor& repeated) {
      return problem.statistic(repeated, i).slice(2, 0, 1);
    };
    const Tensor of_bias = WithPse ? of_pse.new_zeros(sequence.bias.sizes()) : Tensor();
    const Statistics own{first_of(statistics.max), first_of(statistics.sum)};
    const Gradients gradients{problem.rows(all.query, i), problem.keys(all.key, i),
                              problem.keys(all.value, i), of_bias};
    if (!try_flash_gradient(sequence, own, problem.rows(out, i), problem.rows(dy, i), gradients))
      differentiate(sequence, own, problem.rows(out, i), problem.rows(dy, i), gradients);
    if (!WithPse) return;
    const Tensor of_batch = of_pse[of_pse.size(0) == 1 ? 0 : static_cast<int64_t>(i)];
    of_batch.add_(of_bias.sum_to_size(of_batch.sizes()));
  });
  return results();
}

const std::string kGradientArguments =
    kSettings +
    ", Tensor attention_in, Tensor softmax_max, Tensor softmax_sum, Tensor dy, int offset=0";

const Operator kBackward("_npu_fusion_attention_grad");

// A tracer makes a symbol of it. On the device it is read in place, since the host drew it.
c10::SymInt value_of(const OptionalTensor& seed) {
  if (!seed || (seed->is_meta() && !is_wrapper(*seed))) return 0;
  const bool is_recorded =
      c10::impl::TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::PROXY).has_value();
  if (is_recorded || !has_values(*seed)) return seed->item().toSymInt();
  return *static_cast<const int64_t*>(seed->const_data_ptr());
}

// The call has passed its checks.
c10::SymInt count_scores(const NamedArguments& given, const Tensor& max) {
  if (max.dim() == 4) {
    const auto tokens = static_cast<int64_t>(given.text("input_layout").find_first_of("Ss"));
    return max.sym_numel() / kRepeats * given.tensor("key").sym_size(tokens);
  }
  const std::vector<int64_t> queries = given["actual_seq_qlen"].toIntVector();
  const std::vector<int64_t> keys = given["actual_seq_kvlen"].toIntVector();
  int64_t pairs = 0;
  for (size_t i = 0; i < sequences_in(queries, keys); ++i)
    pairs += (queries[i] - (i > 0 ? queries[i - 1] : 0)) * (keys[i] - (i > 0 ? keys[i - 1] : 0));
  return max.sym_size(1) * pairs;
}

// The arguments of kSettings, from those of a public function.
Stack settings_of(const NamedArguments& given, std::string_view scale, const OptionalTensor& seed) {
  return {given["query"],
          given["key"],
          given["value"],
          given["head_num"],
          given["input_layout"],
          given["pse"],
          given["atten_mask"],
          given[scale],
          given["keep_prob"],
          given["pre_tockens"],
          given["next_tockens"],
          given["actual_seq_qlen"],
          given["actual_seq_kvlen"],
          given["sparse_mode"],
          given["softmax_layout"],
          seed};
}

auto fusion_attention(Call& call, const NamedArguments& given) {
  call.conclude();
  const Tensor& query = given.tensor("query");
  OptionalTensor seed;
  if (given.real("keep_prob") < 1) {
    const Unjudged part;
    seed = at::randint(INT64_MAX, {}, at::device(query.device()).dtype(at::kLong));
  }
  Stack stack = settings_of(given, "scale", seed);
  stack.push_back(given["inner_precise"]);
  kForward.dispatch(stack);
  const Tensor& max = stack[1].toTensor();
  return std::tuple(stack[0].toTensor(), max, stack[2].toTensor(), query.new_empty({0}),
                    value_of(seed), int64_t{0}, count_scores(given, max));
}

auto fusion_attention_grad(Call& call, const NamedArguments& given) {
  call.emulate_only_if(
      kEveryProduct, this_threads_capture() == nullptr || given.real("keep_prob") >= 1,
      "dropout in a graph is not emulated here, since a replay would keep the seed",
      Fix{"Let autograd call the backward."});
  call.conclude();
  Stack stack =
      settings_of(given, "scale_value", at::scalar_tensor(given["seed"].toSymInt(), at::kLong));
  for (const std::string_view name :
       {"attention_in", "softmax_max", "softmax_sum", "dy", "offset"}) {
    TORCH_CHECK(
        !given[name].isNone(),
        "npu_fusion_attention_grad: softmax_max, softmax_sum and attention_in must be given");
    stack.push_back(given[name]);
  }
  kBackward.dispatch(stack);
  const Tensor& query = given.tensor("query");
  return std::tuple(stack[0].toTensor(), stack[1].toTensor(), stack[2].toTensor(),
                    query.new_empty({0}), query.new_empty({0}));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<fusion_forward>("_npu_fusion_attention(" + kSettings +
                                    ", int inner_precise=0) -> (Tensor, Tensor, Tensor)")
                .device_call("aclnnFlashAttentionScore")
                .device_call_if("input_layout", is_tnd, "aclnnFlashAttentionVarLenScore")
                .accepts(kA2, {{"query", kFloats},
                               {"key", same_as("query")},
                               {"value", same_as("query")},
                               {"pse", same_as("query") | kNone},
                               {"atten_mask", kBool | kU8 | kNone}})
                .advises_if_lacking(kUsePlainAttention)
                .advises(kA2, "atten_mask", "Pass a bool mask, in which True hides a position")
                .with_backward(backward_of_call)
                .reported_as("npu_fusion_attention"));

  define(m, declare<fusion_backward<false>>("_npu_fusion_attention_grad(" + kGradientArguments +
                                            ") -> (Tensor, Tensor, Tensor)")
                .device_call("aclnnFlashAttentionScoreGrad")
                .accepts(kA2, {{"query", kFloats},
                               {"key", same_as("query")},
                               {"value", same_as("query")},
                               {"dy", same_as("query")},
                               {"pse", same_as("query") | kNone},
                               {"atten_mask", kBool | kU8 | kNone},
                               {"softmax_max", kF32},
                               {"softmax_sum", kF32},
                               {"attention_in", same_as("query")}})
                .advises_if_lacking(kUsePlainAttention)
                .reported_as("npu_fusion_attention_grad"));

  define(m, declare<fusion_backward<true>>("_npu_fusion_attention_pse_grad(" + kGradientArguments +
                                           ") -> (Tensor, Tensor, Tensor, Tensor)")
                .follows("_npu_fusion_attention_grad")
                .reported_as("npu_fusion_attention_grad"));

  define(
      m,
      declare<fusion_attention>(
          "npu_fusion_attention(Tensor query, Tensor key, Tensor value, int head_num, str "
          "input_layout, Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None, "
          "float "
          "scale=1., float keep_prob=1., int pre_tockens=2147483647, int next_tockens=2147483647, "
          "int inner_precise=0, int[]? prefix=None, int[]? actual_seq_qlen=None, int[]? "
          "actual_seq_kvlen=None, int sparse_mode=0, bool gen_mask_parallel=True, bool sync=False, "
          "str softmax_layout='', Tensor? sink=None, Tensor? dropout_mask=None, int seed=0, int "
          "offset=0) -> (Tensor, Tensor, Tensor, Tensor, SymInt, int, SymInt)")
          .ignores({"padding_mask", "gen_mask_parallel", "sync"})
          .does_not_emulate({"prefix", "sink", "dropout_mask", "seed", "offset"})
          .composite()
          .in_torch_npu(
              "Attention for training. ``scale`` defaults to 1, and a nonzero mask entry "
              "hides.\n\nReturn ``out, softmax_max, softmax_sum``, an empty tensor, and ``seed, "
              "offset, numels``."));

  define(
      m,
      declare<fusion_attention_grad>(
          "npu_fusion_attention_grad(Tensor query, Tensor key, Tensor value, Tensor dy, int "
          "head_num, str input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, Tensor? "
          "atten_mask=None, Tensor? softmax_max=None, Tensor? softmax_sum=None, Tensor? "
          "softmax_in=None, Tensor? attention_in=None, float scale_value=1., float keep_prob=1., "
          "int "
          "pre_tockens=2147483647, int next_tockens=2147483647, int inner_precise=0, SymInt "
          "seed=0, "
          "int offset=0, SymInt numels=0, int[]? prefix=None, int[]? actual_seq_qlen=None, int[]? "
          "actual_seq_kvlen=None, int sparse_mode=0, bool gen_mask_parallel=True, bool sync=False, "
          "str softmax_layout='', Tensor? sink=None) -> (Tensor, Tensor, Tensor, Tensor, Tensor)")
          .ignores({"padding_mask", "softmax_in", "inner_precise", "numels", "gen_mask_parallel",
                    "sync"})
          .does_not_emulate({"prefix", "sink"})
          .composite()
          .in_torch_npu(
              "Return ``dq, dk, dv`` and two empty tensors, by the statistics that are given."));
}

}  // namespace npu_emu::attention

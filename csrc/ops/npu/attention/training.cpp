// npu_fusion_attention, its second version, and its gradient.
#include <ATen/ops/cat.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/scalar_tensor.h>
#include <c10/core/impl/TorchDispatchModeTLS.h>

#include "dispatch/scratch.h"
#include "judge/capturing.h"
#include "judge/warnings.h"
#include "ops/npu/attention/flash.h"
#include "ops/npu/attention/training_problem.h"

namespace npu_emu::attention {
namespace {

// The first arguments of every private operator in this file.
const std::string kSettings =
    "Tensor query, Tensor key, Tensor value, int head_num, str input_layout, Tensor? pse, "
    "Tensor? atten_mask, float scale, float keep_prob, int pre, int next, int[]? qlen, "
    "int[]? kvlen, int sparse_mode, str softmax_layout, Tensor? seed";

// The last arguments of those operators.
const std::string kLaterSettings = ", Tensor? sink=None, int pse_type=1, int rope_size=0";

TensorTriple fusion_forward(Call& call, const NamedArguments& given) {
  const TrainingProblem problem(call, TrainingSettings(given));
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
std::vector<Tensor> fusion_attention_backward(const Stack& arguments, const Stack& results,
                                              const Tensor& incoming) {
  static const Operator gradient("_npu_fusion_attention_grad");
  static const Operator with_pse("_npu_fusion_attention_pse_grad");
  static const Operator of_sink("_npu_fusion_attention_sink_grad");
  constexpr size_t kPse = 5;
  constexpr size_t kInnerPrecise = 16;
  constexpr size_t kSink = 17;
  const auto is_trained = [&](size_t position) {
    return arguments[position].isTensor() && arguments[position].toTensor().requires_grad();
  };
  Stack given(arguments.begin(), arguments.begin() + kInnerPrecise);
  given.insert(given.end(), results.begin(), results.end());
  given.insert(given.end(), {incoming, /*offset=*/0});
  given.insert(given.end(), arguments.begin() + kSink, arguments.end());
  const auto results_of = [&](const Operator& op) {
    Stack stack = given;
    op.dispatch(stack);
    return stack;
  };
  std::vector<Tensor> gradients(arguments.size());
  const Stack found = results_of(is_trained(kPse) ? with_pse : gradient);
  for (size_t i = 0; i < 3; ++i) gradients[i] = found[i].toTensor();
  if (is_trained(kPse)) gradients[kPse] = found[3].toTensor();
  if (is_trained(kSink)) gradients[kSink] = results_of(of_sink)[0].toTensor();
  return gradients;
}

// The checks of the gradient's operators.
TrainingProblem problem_of_backward(Call& call, const NamedArguments& given) {
  TrainingProblem problem(call, TrainingSettings(given, given.integer("offset")));
  for (const char* name : {"dy", "attention_in"})
    check_shape(call, name, given.tensor(name), problem.result_shape());
  for (const char* name : {"softmax_max", "softmax_sum"})
    check_shape(call, name, given.tensor(name), problem.statistics_shape());
  return problem;
}

Tensor sink_backward(Call& call, const NamedArguments& given) {
  const TrainingProblem problem = problem_of_backward(call, given);
  const Tensor& dy = given.tensor("dy");
  Tensor total = allocate_zeros({given.integer("head_num")}, at::kFloat, dy.device());
  if (!call.computes(dy) || given["sink"].isNone()) return total;
  const Statistics statistics{row_major(given.tensor("softmax_max")),
                              row_major(given.tensor("softmax_sum"))};
  problem.for_each_sequence([&](size_t i, const Sequence& sequence) {
    total.add_(gradient_of_sink(sequence, problem.statistics_of(statistics, i),
                                problem.rows(given.tensor("attention_in"), i),
                                problem.rows(dy, i)));
  });
  return total;
}

template <bool WithPse>
auto fusion_backward(Call& call, const NamedArguments& given) {
  const TrainingProblem problem = problem_of_backward(call, given);
  const Tensor& dy = given.tensor("dy");
  const Tensor& out = given.tensor("attention_in");
  const Tensor& max = given.tensor("softmax_max");
  const Tensor& sum = given.tensor("softmax_sum");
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
    const Tensor of_bias = WithPse ? of_pse.new_zeros(sequence.bias.sizes()) : Tensor();
    const Statistics own = problem.statistics_of(statistics, i);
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
    ", Tensor attention_in, Tensor softmax_max, Tensor softmax_sum, Tensor dy, int offset=0" +
    kLaterSettings;

const Operator kBackward("_npu_fusion_attention_grad");

// The seed as a number, or as a symbol while tracing. A seed on the device is read straight from
// memory: the host drew it, so reading it is no synchronization.
c10::SymInt value_of(const OptionalTensor& seed) {
  if (!seed || (seed->is_meta() && !is_wrapper(*seed))) return 0;
  const bool is_recorded =
      c10::impl::TorchDispatchModeTLS::get_mode(c10::impl::TorchDispatchModeKey::PROXY).has_value();
  if (is_recorded || !has_values(*seed)) return seed->item().toSymInt();
  return *static_cast<const int64_t*>(seed->const_data_ptr());
}

// The number of attention scores, for a call that has passed its checks.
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

// `query` and `key` replace the tensors of those names in `given`.
auto run_forward(const Operator& forward, const NamedArguments& given, const Tensor& query,
                 const Tensor& key, int64_t pse_type, int64_t rope_size) {
  OptionalTensor seed;
  if (given.real("keep_prob") < 1) {
    const Unjudged part;
    seed = at::randint(INT64_MAX, {}, at::device(query.device()).dtype(at::kLong));
  }
  Stack stack = settings_of(given, "scale", seed);
  stack[0] = query;
  stack[1] = key;
  stack.insert(stack.end(), {given["inner_precise"], given["sink"], pse_type, rope_size});
  forward.dispatch(stack);
  const Tensor& max = stack[1].toTensor();
  return std::tuple(stack[0].toTensor(), max, stack[2].toTensor(), query.new_empty({0}),
                    value_of(seed), int64_t{0}, count_scores(given, max));
}

auto fusion_attention(Call& call, const NamedArguments& given) {
  static const Operator forward("_npu_fusion_attention");
  call.conclude();
  return run_forward(forward, given, given.tensor("query"), given.tensor("key"), /*pse_type=*/1,
                     /*rope_size=*/0);
}

void check_rope(Call& call, const char* name, const Tensor& rope, const Tensor& main,
                const Tensor& other_rope) {
  call.require(rope.dim() == 3 && main.dim() == 3 && other_rope.dim() == 3 &&
                   rope.dtype() == main.dtype() &&
                   has_shape(rope, {main.sym_size(0), main.sym_size(1), other_rope.sym_size(2)}),
               name, " is ", torch_name(rope.scalar_type()), " ", rope.sym_sizes(),
               ", expected the dtype, tokens and heads of ", torch_name(main.scalar_type()), " ",
               main.sym_sizes(), ", and one head size for both ropes");
}

// The ropes are appended to the heads of the query and the key, which adds their product to the
// scores.
auto fusion_attention_v2(Call& call, const NamedArguments& given) {
  static const Operator forward("_npu_fusion_attention_v2");
  static constexpr auto kSpelling = std::to_array<NamedArguments::Renaming>(
      {{"pre_tockens", "pre_tokens"}, {"next_tockens", "next_tokens"}});
  Tensor query = given.tensor("query");
  Tensor key = given.tensor("key");
  const OptionalTensor query_rope = given.optional("query_rope");
  const OptionalTensor key_rope = given.optional("key_rope");
  call.require(query_rope.has_value() == key_rope.has_value(),
               "query_rope and key_rope must come together");
  int64_t rope_size = 0;
  if (query_rope && key_rope) {
    call.require(is_tnd(given["input_layout"]) && !given["actual_seq_qlen"].isNone(),
                 "the ropes are given, expected the TND layout and its lengths with them");
    check_rope(call, "query_rope", *query_rope, query, *key_rope);
    check_rope(call, "key_rope", *key_rope, key, *query_rope);
    rope_size = query_rope->size(-1);
    const Unjudged part;
    const Scratch only_here;
    query = at::cat({query, *query_rope}, -1);
    key = at::cat({key, *key_rope}, -1);
  }
  call.conclude();
  return run_forward(forward, given.renamed(kSpelling), query, key, given.integer("pse_type"),
                     rope_size);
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
  const std::string of_forward =
      "(" + kSettings + ", int inner_precise=0" + kLaterSettings + ") -> (Tensor, Tensor, Tensor)";
  define(m, declare<fusion_forward>("_npu_fusion_attention" + of_forward)
                .device_call("aclnnFlashAttentionScore")
                .device_call_if("input_layout", is_tnd, "aclnnFlashAttentionVarLenScore")
                .accepts(kA2, {{"query", kFloats},
                               {"key", same_as("query")},
                               {"value", same_as("query")},
                               {"pse", same_as("query") | kNone},
                               {"atten_mask", kBool | kU8 | kNone},
                               {"sink", kF32 | kNone}})
                .advises_if_lacking(kUsePlainAttention)
                .advises(kA2, "atten_mask", "Pass a bool mask, in which True hides a position")
                .with_backward(fusion_attention_backward)
                .reported_as("npu_fusion_attention"));

  define(m, declare<fusion_forward>("_npu_fusion_attention_v2" + of_forward)
                .follows("_npu_fusion_attention")
                .device_call("aclnnFlashAttentionScoreV2")
                .device_call_if("input_layout", is_tnd, "aclnnFlashAttentionVarLenScoreV2")
                .with_backward(fusion_attention_backward)
                .reported_as("npu_fusion_attention_v2"));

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

  define(m, declare<sink_backward>("_npu_fusion_attention_sink_grad(" + kGradientArguments +
                                   ") -> Tensor")
                .follows("_npu_fusion_attention_grad")
                .reported_as("npu_fusion_attention_grad"));

  define(m, declare<fusion_attention_v2>(
                "npu_fusion_attention_v2(Tensor query, Tensor key, Tensor value, int head_num, "
                "str input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, "
                "Tensor? atten_mask=None, Tensor? query_rope=None, Tensor? key_rope=None, "
                "float scale=1., float keep_prob=1., int pre_tokens=2147483647, "
                "int next_tokens=2147483647, int inner_precise=0, int[]? prefix=None, "
                "int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, int sparse_mode=0, "
                "bool gen_mask_parallel=True, bool sync=False, int pse_type=1, "
                "int[]? q_start_idx=None, int[]? kv_start_idx=None, str softmax_layout='', "
                "Tensor? sink=None, Tensor? dropout_mask=None, int seed=0, "
                "int offset=0) -> (Tensor, Tensor, Tensor, Tensor, SymInt, int, SymInt)")
                .device_call("aclnnFlashAttentionScoreV2")
                .device_call_if("input_layout", is_tnd, "aclnnFlashAttentionVarLenScoreV2")
                .ignores({"padding_mask", "gen_mask_parallel", "sync"})
                .does_not_emulate(
                    {"prefix", "q_start_idx", "kv_start_idx", "dropout_mask", "seed", "offset"})
                .composite()
                .in_torch_npu(
                    "As :func:`npu_fusion_attention`, with MLA's ropes and a ``pse_type``."));

  define(
      m,
      declare<fusion_attention>(
          "npu_fusion_attention(Tensor query, Tensor key, Tensor value, int head_num, "
          "str input_layout, Tensor? pse=None, Tensor? padding_mask=None, Tensor? atten_mask=None, "
          "float scale=1., float keep_prob=1., int pre_tockens=2147483647, "
          "int next_tockens=2147483647, int inner_precise=0, int[]? prefix=None, "
          "int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, int sparse_mode=0, "
          "bool gen_mask_parallel=True, bool sync=False, str softmax_layout='', Tensor? sink=None, "
          "Tensor? dropout_mask=None, int seed=0, "
          "int offset=0) -> (Tensor, Tensor, Tensor, Tensor, SymInt, int, SymInt)")
          .ignores({"padding_mask", "gen_mask_parallel", "sync"})
          .does_not_emulate({"prefix", "dropout_mask", "seed", "offset"})
          .composite()
          .in_torch_npu(
              "Attention for training. ``scale`` defaults to 1, and a nonzero mask entry "
              "hides.\n\nReturn ``out, softmax_max, softmax_sum``, an empty tensor, and ``seed, "
              "offset, numels``."));

  define(
      m,
      declare<fusion_attention_grad>(
          "npu_fusion_attention_grad(Tensor query, Tensor key, Tensor value, Tensor dy, "
          "int head_num, str input_layout, *, Tensor? pse=None, Tensor? padding_mask=None, "
          "Tensor? atten_mask=None, Tensor? softmax_max=None, Tensor? softmax_sum=None, "
          "Tensor? softmax_in=None, Tensor? attention_in=None, float scale_value=1., "
          "float keep_prob=1., int pre_tockens=2147483647, int next_tockens=2147483647, "
          "int inner_precise=0, SymInt seed=0, int offset=0, SymInt numels=0, int[]? prefix=None, "
          "int[]? actual_seq_qlen=None, int[]? actual_seq_kvlen=None, int sparse_mode=0, "
          "bool gen_mask_parallel=True, bool sync=False, str softmax_layout='', "
          "Tensor? sink=None) -> (Tensor, Tensor, Tensor, Tensor, Tensor)")
          .ignores({"padding_mask", "softmax_in", "inner_precise", "numels", "gen_mask_parallel",
                    "sync"})
          .does_not_emulate({"prefix", "sink"})
          .composite()
          .in_torch_npu(
              "Return ``dq, dk, dv`` and two empty tensors, by the statistics that are given."));
}

}  // namespace npu_emu::attention

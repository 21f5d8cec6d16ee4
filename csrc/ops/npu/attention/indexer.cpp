// npu_lightning_indexer, which chooses the keys of a sparse attention.
#include <cmath>

#include "ops/npu/attention/sparse_layout.h"

namespace npu_emu::attention {
namespace {

constexpr int64_t kIndexerHeadSize = 128;

SparseLayout checked_indexer(Call& call, const NamedArguments& given) {
  static constexpr auto kNames = std::to_array<NamedArguments::Renaming>(
      {{"layout_kv", "layout_key"}, {"actual_seq_lengths_kv", "actual_seq_lengths_key"}});
  SparseLayout layout(call, given.renamed(kNames));
  const Tensor& query = given.tensor("query");
  const c10::SymInt heads = query.sym_size(-2);
  constexpr int64_t kBeyondAnyCard = 1 << 20;
  const int64_t count = given.integer("sparse_count");
  call.require_on(kWithSizeLimits, may_hold(heads.sym_le(64)), "query has ", heads,
                  " heads, expected at most 64");
  check_shape(call, "query", query, layout.shape_of_queries({heads, kIndexerHeadSize}));
  layout.check_like_key(call, "key", given.tensor("key"), kIndexerHeadSize);
  check_shape(call, "weights", given.tensor("weights"), layout.shape_of_queries({heads}));
  call.require_with_limit(1 <= count && count <= kBeyondAnyCard,
                          count <= 2048 || (count <= 8192 && count % 1024 == 0), "sparse_count is ",
                          count, ", expected 1 to 2048, or a multiple of 1024 up to 8192");
  call.emulate_only_if(kEveryProduct, !layout.is_paged() || !given.flag("return_value"),
                       "return_value with PA_BSND is not emulated");
  return layout;
}

// A few queries of one sequence, so that their products with the keys take little memory.
struct IndexerStep {
  Tensor of(const Tensor& tensor) const {
    return layout.rows(tensor, sequence).slice(0, first, first + kRows);
  }

  static constexpr int64_t kRows = 32;

  const SparseLayout& layout;
  size_t sequence;
  int64_t first;
  Tensor keys;              // [Skv, D]
  Tensor queries = {};      // [rows, N, D]
  Tensor weights = {};      // [rows, N, 1]
  Tensor activations = {};  // [rows, N, Skv]
};

void for_each_step(const SparseLayout& layout, const NamedArguments& given,
                   c10::function_ref<void(const IndexerStep&)> visit) {
  for (size_t i = 0; i < layout.sequences(); ++i) {
    IndexerStep step{layout, i, 0, f32(layout.keys(given.tensor("key"), i))};
    const int64_t rows = layout.rows(given.tensor("query"), i).size(0);
    for (; step.first < rows && step.keys.size(0) > 0; step.first += IndexerStep::kRows) {
      step.queries = f32(step.of(given.tensor("query")));
      step.weights = f32(step.of(given.tensor("weights"))).unsqueeze(2);
      step.activations = step.queries.matmul(step.keys.t()).relu_();
      visit(step);
    }
  }
}

// The scores come first, since they have the gradient.
TensorPair choose_keys(Call& call, const NamedArguments& given) {
  const SparseLayout layout = checked_indexer(call, given);
  const Tensor& query = given.tensor("query");
  const bool returns_scores = given.flag("return_value");
  const c10::SymDimVector shape = layout.shape_of_queries({1, given.integer("sparse_count")});
  const Tensor indices = allocate(shape, at::kInt, query.device());
  const Tensor scores =
      allocate(returns_scores ? shape : c10::SymDimVector{0}, query.scalar_type(), query.device());
  if (!call.computes(indices)) return {scores, indices};
  indices.fill_(-1);
  scores.fill_(-INFINITY);
  for_each_step(layout, given, [&](const IndexerStep& step) {
    const Tensor all = step.activations.mul_(step.weights).sum(1);
    const Tensor hidden = all.new_ones(all.sizes(), at::kBool)
                              .triu_(step.first + layout.farthest_key(step.sequence) + 1);
    // The hidden keys are the last ones. The sort is stable, so they stay last.
    const auto [sorted, order] =
        all.masked_fill_(hidden, -INFINITY).sort(/*stable=*/true, 1, /*descending=*/true);
    const int64_t count = std::min(indices.size(-1), all.size(1));
    const auto best = [&](const Tensor& rows) { return rows.slice(1, 0, count); };
    best(step.of(indices).squeeze(1)).copy_(best(order).masked_fill(best(hidden), -1));
    if (returns_scores) best(step.of(scores).squeeze(1)).copy_(best(sorted));
  });
  return {scores, indices};
}

TensorTriple gradients_of_scores(Call& call, const NamedArguments& given) {
  const SparseLayout layout = checked_indexer(call, given);
  const Tensor& indices = given.tensor("indices");
  const auto zeros_like = [&](std::string_view name) {
    return allocate_zeros(given.tensor(name).sym_sizes(), at::kFloat, indices.device());
  };
  const Tensor of_query = zeros_like("query");
  const Tensor of_key = zeros_like("key");
  const Tensor of_weights = zeros_like("weights");
  if (call.computes(given.tensor("dy"))) {
    for_each_step(layout, given, [&](const IndexerStep& step) {
      const Tensor chosen = step.of(indices).to(at::kLong);
      const Tensor incoming = f32(step.of(given.tensor("dy"))).masked_fill(chosen.lt(0), 0);
      const Tensor of_scores = incoming.new_zeros({chosen.size(0), 1, step.keys.size(0)})
                                   .scatter_add_(2, chosen.clamp_min(0), incoming);
      step.of(of_weights).copy_(step.activations.mul(of_scores).sum(2));
      const Tensor of_products = of_scores.mul(step.weights).mul_(step.activations.gt(0));
      step.of(of_query).copy_(of_products.matmul(step.keys));
      layout.add_to_keys(of_key, step.sequence,
                         of_products.flatten(0, 1).t().mm(step.queries.flatten(0, 1)));
    });
  }
  const Dtype dtype = given.tensor("query").scalar_type();
  return {of_query.to(dtype), of_key.to(dtype),
          of_weights.to(given.tensor("weights").scalar_type())};
}

std::vector<Tensor> backward_of_indexer(const Stack& arguments, const Stack& results,
                                        const Tensor& incoming) {
  static const Operator gradient("_lightning_indexer_grad");
  Stack stack = arguments;
  stack.insert(stack.end(), {results[1], incoming});
  gradient.dispatch(stack);
  return {stack[0].toTensor(), stack[1].toTensor(), stack[2].toTensor()};
}

TensorPair lightning_indexer(Call& call, const NamedArguments& given) {
  static const Operator choose("_lightning_indexer");
  call.conclude();
  Stack stack = given.values().vec();
  choose.dispatch(stack);
  return {stack[1].toTensor(), stack[0].toTensor()};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  const std::string arguments =
      "(Tensor query, Tensor key, Tensor weights, *, Tensor? actual_seq_lengths_query=None, "
      "Tensor? actual_seq_lengths_key=None, Tensor? block_table=None, str layout_query='BSND', "
      "str layout_key='BSND', int sparse_count=2048, int sparse_mode=3, "
      "int pre_tokens=9223372036854775807, int next_tokens=9223372036854775807, "
      "bool return_value=False";
  define(m, declare<choose_keys>("_lightning_indexer" + arguments + ") -> (Tensor, Tensor)")
                .device_call("aclnnLightningIndexer", kTilingError)
                .accepts(kA2, {{"query", kF16 | kBF16},
                               {"key", same_as("query")},
                               {"weights", same_as("query") | kF32},
                               {"actual_seq_lengths_query", kI32 | kNone},
                               {"actual_seq_lengths_key", kI32 | kNone},
                               {"block_table", kI32 | kNone}})
                .advises_if_lacking(
                    "Score the keys with torch.matmul, and choose them with torch.topk")
                .with_backward(backward_of_indexer)
                .reported_as("npu_lightning_indexer"));

  define(m, declare<gradients_of_scores>("_lightning_indexer_grad" + arguments +
                                         ", Tensor indices, Tensor dy) -> (Tensor, Tensor, Tensor)")
                .follows("_lightning_indexer")
                .reported_as("npu_lightning_indexer"));

  define(
      m,
      declare<lightning_indexer>("npu_lightning_indexer" + arguments + ") -> (Tensor, Tensor)")
          .composite()
          .in_torch_npu("Return the indices of each query's best keys, filled up with -1, and with "
                        "``return_value`` their scores."));
}

}  // namespace npu_emu::attention

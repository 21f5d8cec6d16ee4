#include "ops/npu/attention/softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "judge/warnings.h"
#include "kernels/softmax_weights.h"
#include "ops/support/launch.h"

namespace npu_emu::attention {
namespace {

constexpr int64_t kRows = 256;
constexpr int64_t kScores = 1 << 19;  // about as many scores as the CPU's cache holds
constexpr float kLowest = std::numeric_limits<float>::lowest();

struct Span {
  int64_t begin;
  int64_t end;
};

// One piece of the work: a range of key heads, a range of rows of their query heads, and a range of
// the keys that those rows may see.
struct Block {
  // This block's part of a tensor that is [N, Sq, ...].
  Tensor of_rows(const Tensor& tensor) const {
    return tensor.slice(0, heads.begin * group, heads.end * group).slice(1, rows.begin, rows.end);
  }
  Tensor of_scores(const Tensor& tensor) const {
    return of_rows(tensor).slice(2, keys.begin, keys.end);
  }
  Tensor of_keys(const Tensor& tensor) const {
    return tensor.slice(0, heads.begin, heads.end).slice(1, keys.begin, keys.end);
  }

  // Stacks the rows of the query heads that share a key head, so that one matmul serves them all.
  Tensor grouped(const Tensor& by_head) const {
    return by_head.reshape({heads.end - heads.begin, group * by_head.size(1), by_head.size(2)});
  }
  Tensor by_head(const Tensor& grouped) const {
    return grouped.view({grouped.size(0) * group, rows.end - rows.begin, grouped.size(2)});
  }

  Span heads;
  int64_t group;
  Span rows;
  Span keys;
};

// `step` is the most keys in a block.
void for_each_block(const Sequence& sequence, int64_t step,
                    c10::function_ref<void(const Block&)> visit) {
  const int64_t key_heads = sequence.key.size(0);
  const int64_t queries = sequence.query.size(1);
  const int64_t keys = sequence.key.size(1);
  if (sequence.query.size(0) == 0 || queries == 0 || keys == 0) return;
  const int64_t group = sequence.query.size(0) / key_heads;
  const int64_t height = std::clamp<int64_t>(kRows / group, 1, queries);
  const int64_t together = std::max<int64_t>(kScores / (group * height * std::min(keys, step)), 1);
  for (int64_t head = 0; head < key_heads; head += together) {
    for (int64_t row = 0; row < queries; row += height) {
      const Span rows{row, std::min(row + height, queries)};
      const int64_t end = std::min(keys, rows.end + sequence.band.highest);
      for (int64_t key = std::max<int64_t>(row + sequence.band.lowest, 0); key < end; key += step) {
        visit({{head, std::min(head + together, key_heads)},
               group,
               rows,
               {key, std::min(key + step, end)}});
      }
    }
  }
}

// Only the columns that an edge of the band crosses need a mask.
void hide_outside(Band band, const Block& block, const Tensor& scores) {
  const int64_t rows = scores.size(1);
  const int64_t shift = block.rows.begin - block.keys.begin;
  const auto ones_over = [&](const Tensor& edge) {
    return edge.new_ones({rows, edge.size(2)}, at::kBool);
  };
  if (const int64_t first = shift + band.highest + 1; first < scores.size(2)) {
    const Tensor edge = scores.slice(2, std::max<int64_t>(first, 0));
    edge.masked_fill_(ones_over(edge).triu_(std::min<int64_t>(first, 0)), -INFINITY);
  }
  if (const int64_t last = shift + band.lowest - 1; last + rows > 0) {
    const Tensor edge = scores.slice(2, 0, last + rows);
    edge.masked_fill_(ones_over(edge).tril_(last), -INFINITY);
  }
}

// The sequence in float32, with its query multiplied by the scale.
Sequence widened(Sequence sequence) {
  sequence.query = f32(sequence.query).mul(sequence.scale);
  sequence.key = f32(sequence.key).contiguous();
  sequence.value = f32(sequence.value).contiguous();
  return sequence;
}

Tensor scores_of(const Sequence& wide, const Block& block) {
  Tensor scores =
      block.by_head(block.grouped(block.of_rows(wide.query)).bmm(block.of_keys(wide.key).mT()));
  if (wide.bias.defined()) scores.add_(block.of_scores(wide.bias), wide.bias_factor);
  if (wide.hidden.defined())
    scores.masked_fill_(block.of_scores(wide.hidden).to(at::kBool), -INFINITY);
  hide_outside(wide.band, block, scores);
  return scores;
}

Tensor dropped(const Sequence& sequence, const Block& block, const Tensor& weights) {
  return sequence.kept.defined()
             ? weights.mul(block.of_scores(sequence.kept)).div_(sequence.keep_prob)
             : weights;
}

Tensor reciprocal_or_zero(const Tensor& sums) {
  return sums.reciprocal().masked_fill_(sums.eq(0), 0);
}

// The softmax weight of the sink, before it is divided by the row's sum.
Tensor weight_of_sink(const Sequence& sequence, const Statistics& statistics) {
  return f32(sequence.sink).reshape({-1, 1, 1}).sub(statistics.max).exp_();
}

constexpr int64_t kKeys = kScores / kRows;

}  // namespace

// A row's sums are scaled down whenever a later block of keys raises its largest score.
Statistics attend(const Sequence& sequence, const Tensor& out) {
  const Sequence wide = widened(sequence);
  const Statistics all{wide.query.new_full({out.size(0), out.size(1), 1}, kLowest),
                       wide.query.new_zeros({out.size(0), out.size(1), 1})};
  if (wide.sink.defined()) {
    all.max.copy_(f32(wide.sink).clamp_min(kLowest).reshape({-1, 1, 1}));
    all.sum.copy_(weight_of_sink(wide, all));
  }
  const Tensor totals = wide.query.new_zeros(out.sizes());
  for_each_block(wide, kKeys, [&](const Block& block) {
    const Tensor weights = scores_of(wide, block);
    const Tensor before = block.of_rows(all.max);
    const Statistics step{allocate_like(before).copy_(before), allocate_like(before)};
    launch(kernels::SoftmaxWeights{weights.mutable_data_ptr<float>(), weights.size(2),
                                   step.max.mutable_data_ptr<float>(),
                                   step.sum.mutable_data_ptr<float>()},
           before.numel(), by_rows_of(weights.size(2)));
    const Tensor decay = before.sub(step.max).exp_();
    before.copy_(step.max);
    block.of_rows(all.sum).mul_(decay).add_(step.sum);
    const Tensor part = block.grouped(dropped(wide, block, weights)).bmm(block.of_keys(wide.value));
    block.of_rows(totals).mul_(decay).add_(block.by_head(part));
  });
  out.copy_(totals.mul_(reciprocal_or_zero(all.sum)));
  return all;
}

void warn_of_blind_rows(const Sequence& sequence, const Statistics& statistics,
                        int64_t inner_precise) {
  if (inner_precise >= kHandlesBlindRows || sequence.key.size(1) == 0 ||
      statistics.sum.all().item<bool>())
    return;
  warn_of_undefined(
      "Unless a function is given inner_precise=2, the attention of a query whose keys are all "
      "hidden");
}

// `incoming` is divided by the row sums, so the many weights need not be.
void differentiate(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                   const Tensor& incoming, const Gradients& gradients) {
  const Sequence wide = widened(sequence);
  const Tensor dy = f32(incoming).mul(reciprocal_or_zero(statistics.sum));
  const Tensor expected = dy.mul(out).sum(-1, /*keepdim=*/true);
  const Gradients sums{dy.new_zeros(wide.query.sizes()), dy.new_zeros(wide.key.sizes()),
                       dy.new_zeros(wide.value.sizes())};
  for_each_block(wide, kKeys, [&](const Block& block) {
    const Tensor weights = scores_of(wide, block).sub_(block.of_rows(statistics.max)).exp_();
    const Tensor rows_of_dy = block.grouped(block.of_rows(dy));
    block.of_keys(sums.value)
        .baddbmm_(block.grouped(dropped(wide, block, weights)).mT(), rows_of_dy);
    const Tensor of_weights =
        dropped(wide, block, block.by_head(rows_of_dy.bmm(block.of_keys(wide.value).mT())));
    const Tensor of_scores = block.grouped(of_weights.sub_(block.of_rows(expected)).mul_(weights));
    if (gradients.bias.defined())
      block.of_scores(gradients.bias).add_(block.by_head(of_scores), wide.bias_factor);
    block.of_rows(sums.query)
        .add_(block.by_head(of_scores.bmm(block.of_keys(wide.key))), wide.scale);
    block.of_keys(sums.key).baddbmm_(of_scores.mT(), block.grouped(block.of_rows(wide.query)));
  });
  gradients.query.copy_(sums.query);
  gradients.key.copy_(sums.key);
  gradients.value.copy_(sums.value);
}

Tensor gradient_of_sink(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                        const Tensor& incoming) {
  const Tensor shares =
      weight_of_sink(sequence, statistics).mul_(reciprocal_or_zero(statistics.sum));
  return f32(incoming).mul(out).mul_(shares).sum({1, 2}).neg_();
}

}  // namespace npu_emu::attention

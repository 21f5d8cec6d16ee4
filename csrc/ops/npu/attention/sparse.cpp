// npu_sparse_flash_attention: MLA's attention over the keys that sparse_indices names.
#include <ATen/ops/cat.h>

#include <bit>

#include "kernels/job.h"
#include "ops/npu/attention/sparse_layout.h"
#include "ops/npu/mla_sizes.h"

namespace npu_emu::attention {
namespace {

class SparseAttention {
 public:
  SparseAttention(Call& call, const NamedArguments& given)
      : layout(call, given), given_(given), block_(given.integer("sparse_block_size")) {
    const Tensor& query = given.tensor("query");
    const Tensor& indices = given.tensor("sparse_indices");
    const c10::SymInt heads = query.sym_size(-2);
    const bool has_ropes = !given["query_rope"].isNone();
    call.require(given.integer("attention_mode") == 2, "attention_mode is ",
                 given.integer("attention_mode"), ", expected 2", Fix{"Pass attention_mode=2."});
    call.require(given["sinks"].isNone(), "sinks is given, expected None");
    call.require(has_ropes != given["key_rope"].isNone(),
                 "query_rope and key_rope must come together");
    call.emulate_only_if(kEveryProduct, has_ropes, "a call without the ropes is not emulated");
    call.require_on(kWithSizeLimits, may_hold(heads.sym_le(128)), "query has ", heads,
                    " heads, expected at most 128");
    check_shape(call, "query", query, layout.shape_of_queries({heads, kLatentSize}));
    check_shape(call, "query_rope", given.tensor("query_rope"),
                layout.shape_of_queries({heads, kRopeSize}));
    layout.check_like_key(call, "key", given.tensor("key"), kLatentSize);
    layout.check_like_key(call, "value", given.tensor("value"), kLatentSize);
    layout.check_like_key(call, "key_rope", given.tensor("key_rope"), kRopeSize);
    check_rank(call, "sparse_indices", indices, query.dim(), query.dim());
    check_shape(call, "sparse_indices", indices,
                layout.shape_of_queries({1, indices.sym_size(-1)}));
    check_not_empty(call, "sparse_indices", indices);
    constexpr int64_t kBeyondAnyCard = 1 << 16;
    call.require_with_limit(
        0 < block_ && block_ <= kBeyondAnyCard &&
            std::has_single_bit(static_cast<uint64_t>(block_)) &&
            (!layout.is_paged() || may_divide(block_, given.tensor("key").sym_size(1))),
        block_ <= 128, "sparse_block_size is ", block_,
        ", expected a power of 2 up to 128 that divides a cache's blocks");
    call.emulate_only_if(kEveryProduct, !layout.is_paged() || !given.flag("return_softmax_lse"),
                         "return_softmax_lse with PA_BSND is not emulated");
  }

  // One sequence's part of `tensor`, as [N, Sq, ...].
  Tensor by_head(const Tensor& tensor, size_t index) const {
    return layout.rows(tensor, index).transpose(0, 1);
  }

  Sequence sequence(size_t index) const {
    const auto queries = [&](std::string_view name) { return by_head(given_.tensor(name), index); };
    const auto keys = [&](std::string_view name) {
      return layout.keys(given_.tensor(name), index).unsqueeze(0);
    };
    Sequence sequence{at::cat({queries("query"), queries("query_rope")}, -1),
                      at::cat({keys("key"), keys("key_rope")}, -1), keys("value"),
                      given_.real("scale_value")};
    sequence.band.highest = layout.farthest_key(index);
    sequence.hidden = hidden_keys(queries("sparse_indices"), sequence.key.size(1))
                          .expand({sequence.query.size(0), -1, -1});
    return sequence;
  }

  SparseLayout layout;

 private:
  // An index that names no block of this sequence is sent to an extra block, which is then cut off.
  Tensor hidden_keys(const Tensor& indices, int64_t keys) const {
    const int64_t blocks = kernels::divide_rounding_up(keys, block_);
    const Tensor shown =
        indices.to(at::kLong).clamp_max_(blocks).masked_fill_(indices.lt(0), blocks);
    const Tensor hidden =
        indices.new_ones({1, indices.size(1), blocks + 1}, at::kBool).scatter_(2, shown, false);
    return hidden.repeat_interleave(block_, 2).slice(2, 0, keys);
  }

  const NamedArguments& given_;
  int64_t block_;
};

TensorTriple sparse_forward(Call& call, const NamedArguments& given) {
  const SparseAttention attention(call, given);
  const Tensor& query = given.tensor("query");
  const bool returns_statistics = given.flag("return_softmax_lse");
  c10::SymDimVector shape = attention.layout.shape_of_queries({query.sym_size(-2)});
  shape.insert(shape.end() - 2, 1);
  if (!returns_statistics) shape = {0};
  const Tensor out = allocate_zeros(query.sym_sizes(), query.scalar_type(), query.device());
  const Tensor max = allocate_zeros(shape, at::kFloat, query.device());
  const Tensor sum = allocate_zeros(shape, at::kFloat, query.device());
  if (!call.computes(out)) return {out, max, sum};
  for (size_t i = 0; i < attention.layout.sequences(); ++i) {
    const Statistics statistics = attend(attention.sequence(i), attention.by_head(out, i));
    if (!returns_statistics) continue;
    attention.by_head(max.squeeze(-3), i).copy_(statistics.max.squeeze(2));
    attention.by_head(sum.squeeze(-3), i).copy_(statistics.sum.squeeze(2));
  }
  return {out, max, sum};
}

// Returns the gradients of the query, the key, the value and the two ropes.
auto sparse_backward(Call& call, const NamedArguments& given) {
  constexpr std::array<std::string_view, 5> kNames{"query", "key", "value", "query_rope",
                                                   "key_rope"};
  const SparseAttention attention(call, given);
  const Tensor& dy = given.tensor("dy");
  std::vector<Tensor> all;
  all.reserve(kNames.size());
  for (const std::string_view name : kNames)
    all.push_back(allocate_zeros(given.tensor(name).sym_sizes(), at::kFloat, dy.device()));
  call.conclude();
  for (size_t i = 0; i < attention.layout.sequences(); ++i) {
    const Sequence sequence = attention.sequence(i);
    const auto zeros_like = [](const Tensor& tensor) {
      return tensor.new_zeros(tensor.sizes(), at::kFloat);
    };
    const Tensor incoming = attention.by_head(dy, i);
    const Tensor out = zeros_like(incoming);
    const Gradients own{zeros_like(sequence.query), zeros_like(sequence.key),
                        zeros_like(sequence.value)};
    differentiate(sequence, attend(sequence, out), out, incoming, own);
    attention.by_head(all[0], i).copy_(own.query.slice(2, 0, kLatentSize));
    attention.layout.add_to_keys(all[1], i, own.key[0].slice(1, 0, kLatentSize));
    attention.layout.add_to_keys(all[2], i, own.value[0]);
    attention.by_head(all[3], i).copy_(own.query.slice(2, kLatentSize));
    attention.layout.add_to_keys(all[4], i, own.key[0].slice(1, kLatentSize));
  }
  for (Tensor& gradient : all) gradient = gradient.to(dy.scalar_type());
  return std::tuple(all[0], all[1], all[2], all[3], all[4]);
}

std::vector<Tensor> backward_of_sparse(const Stack& arguments, const Stack& /*results*/,
                                       const Tensor& incoming) {
  static const Operator gradient("_sparse_flash_attention_grad");
  constexpr size_t kQueryRope = 8;
  Stack stack = arguments;
  stack.emplace_back(incoming);
  gradient.dispatch(stack);
  std::vector<Tensor> gradients;
  for (const c10::IValue& result : stack) gradients.push_back(result.toTensor());
  gradients.insert(gradients.begin() + 3, kQueryRope - 3, Tensor());
  return gradients;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  const std::string arguments =
      "(Tensor query, Tensor key, Tensor value, Tensor sparse_indices, float scale_value, *, "
      "Tensor? block_table=None, Tensor? actual_seq_lengths_query=None, "
      "Tensor? actual_seq_lengths_kv=None, Tensor? query_rope=None, Tensor? key_rope=None, "
      "int sparse_block_size=1, str layout_query='BSND', str layout_kv='BSND', int sparse_mode=3, "
      "int pre_tokens=9223372036854775807, int next_tokens=9223372036854775807, "
      "int attention_mode=0, bool return_softmax_lse=False, Tensor? sinks=None";
  define(m, declare<sparse_forward>("npu_sparse_flash_attention" + arguments +
                                    ") -> (Tensor, Tensor, Tensor)")
                .device_call("aclnnSparseFlashAttention", kTilingError)
                .accepts(kA2, {{"query", kF16 | kBF16},
                               {"key", same_as("query")},
                               {"value", same_as("query")},
                               {"sparse_indices", kI32},
                               {"block_table", kI32 | kNone},
                               {"actual_seq_lengths_query", kI32 | kNone},
                               {"actual_seq_lengths_kv", kI32 | kNone},
                               {"query_rope", same_as("query") | kNone},
                               {"key_rope", same_as("query") | kNone}})
                .advises_if_lacking(kUsePlainAttention)
                .with_backward(backward_of_sparse)
                .in_torch_npu("Attention over the keys that ``sparse_indices`` names. "
                              "``attention_mode`` must be 2."));

  define(m, declare<sparse_backward>("_sparse_flash_attention_grad" + arguments +
                                     ", Tensor dy) -> (Tensor, Tensor, Tensor, Tensor, Tensor)")
                .follows("npu_sparse_flash_attention")
                .reported_as("npu_sparse_flash_attention"));
}

}  // namespace npu_emu::attention

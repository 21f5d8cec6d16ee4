// A call of npu_fusion_attention, checked and cut into its sequences.
#pragma once

#include "ops/npu/attention/layout.h"
#include "ops/support/formats.h"

namespace npu_emu::attention {

using Totals = std::optional<std::vector<int64_t>>;

// The device repeats each statistic to fill 32 bytes.
inline constexpr int64_t kRepeats = 8;

struct TrainingSettings {
  // Only the gradient's operators have an offset.
  explicit TrainingSettings(const NamedArguments& given, int64_t offset = 0);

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
  OptionalTensor sink;
  int64_t pse_type;   // 1 adds pse before scaling, and 0 after
  int64_t rope_size;  // how many columns at the end of each query and key head are the rope
  int64_t offset;
};

// The number of sequences. Zeros at the end of both lists are padding, and do not count.
size_t sequences_in(at::IntArrayRef query_totals, at::IntArrayRef key_totals);

// A call that has passed the checks that forward and backward share.
class TrainingProblem {
 public:
  TrainingProblem(Call& call, TrainingSettings given);

  c10::SymDimVector result_shape() const { return layout_.shape_of(heads_.result_shape()); }
  c10::SymDimVector statistics_shape() const;

  // One sequence's part of a tensor that is shaped like the query or the result.
  Tensor rows(const Tensor& tensor, size_t index) const;
  Tensor keys(const Tensor& tensor, size_t index) const;

  // One sequence's part of a contiguous softmax_max or softmax_sum, as [N, Sq, 8].
  Tensor statistic(const Tensor& tensor, size_t index) const;

  // One sequence's part of the statistics that a forward returned.
  Statistics statistics_of(const Statistics& all, size_t index) const;

  void for_each_sequence(c10::function_ref<void(size_t, const Sequence&)> visit) const;

 private:
  int64_t scores_of(size_t index) const;
  Tensor dropout_bits() const;
  void check_tensors(Call& call);
  void check_lengths(Call& call);
  void check_mask(Call& call);
  void check_pse(Call& call) const;

  TrainingSettings settings_;
  Layout layout_;
  Heads heads_;
  Extents queries_;
  Extents keys_;
};

}  // namespace npu_emu::attention

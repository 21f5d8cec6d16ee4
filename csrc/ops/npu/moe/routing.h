// What the routers share.
//
// Each of T tokens chooses K experts. Choice k of token t has the number t * K + k "by row", and k
// * T + t "by column".
#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>

#include "ops/npu/fused.h"

namespace npu_emu::moe {

// This limit is ours. Huawei publishes none, but each expert costs memory.
inline constexpr int64_t kMostExperts = 1 << 20;

inline constexpr std::string_view kSortByExpert =
    "Order the rows by expert with argsort and index_select";
inline constexpr const char* kUseInt32 = "Pass it as .int(): torch.topk gives int64";

// Sorts the choices by expert, and returns their numbers by row.
inline Tensor sorted_choices(const Tensor& experts) {
  return experts.flatten().argsort(/*stable=*/true);
}

// index[numbers[i]] = i.
inline void invert_into(const Tensor& index, const Tensor& numbers) {
  index.index_put_({numbers}, at::arange(numbers.numel(), index.options()));
}

// For each choice, which is numbered by row, its token's row of `x`.
inline Tensor token_rows_of(const Tensor& x, const Tensor& choices, const c10::SymInt& per_token) {
  return x.index_select(0, choices.floor_divide(per_token));
}

inline void check_choices(Call& call, const Tensor& x, const Tensor& experts) {
  check_rank(call, "x", x, 2, 2);
  check_rank(call, "expert_idx", experts, 2, 2);
  check_shape(call, "expert_idx", experts, {x.sym_size(0), experts.sym_size(1)});
}

struct ExpertRange {
  Tensor holds(const Tensor& experts) const {
    return experts.ge(start).logical_and_(experts.lt(end));
  }
  int64_t size() const { return end - start; }

  int64_t start;
  int64_t end;
};

// Fills `counts`, which holds zeros.
inline void count_experts(const Tensor& counts, const Tensor& experts, ExpertRange range,
                          int64_t count_type) {
  const Tensor sizes =
      experts.masked_select(range.holds(experts)).sub(range.start).bincount({}, range.size());
  if (count_type < 2) {
    counts.copy_(count_type == 0 ? sizes.cumsum(0) : sizes);
    return;
  }
  const Tensor used = sizes.nonzero().flatten();
  counts.slice(0, 0, used.size(0))
      .copy_(at::stack({used.add(range.start), sizes.index_select(0, used)}, 1));
}

}  // namespace npu_emu::moe

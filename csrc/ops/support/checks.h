// Checks on tensors that several operators share. They read sizes symbolically, so that they serve
// CPU, meta and fake tensors alike without freezing a dynamic shape.
#pragma once

#include "dispatch/body.h"

namespace npu_emu {

inline constexpr int64_t kMaxRank = 8;

inline bool is_kernel_float(Dtype dtype) {
  return dtype == at::kFloat || dtype == at::kHalf || dtype == at::kBFloat16;
}

// A size that depends on data is unknown while tracing. A condition on it passes then, and is
// checked when the graph runs.
inline bool may_hold(const c10::SymBool& condition) {
  return TORCH_GUARD_OR_TRUE(condition);
}

inline bool is_one(const c10::SymInt& size) {
  return TORCH_GUARD_OR_FALSE(size.sym_eq(1));
}

inline bool may_equal(const c10::SymInt& a, const c10::SymInt& b) {
  return may_hold(a.sym_eq(b));
}

inline bool may_divide(const c10::SymInt& divisor, const c10::SymInt& size) {
  return may_hold(divisor.sym_gt(0)) && may_equal(size % divisor, 0);
}

// Each size is that of `shape`, or 1.
bool broadcasts_to(const Tensor& tensor, c10::SymIntArrayRef shape);

bool has_shape(const Tensor& tensor, c10::SymIntArrayRef shape);

void check_rank(Call& call, const char* name, const Tensor& tensor, int64_t lowest,
                int64_t highest = kMaxRank);

void check_shape(Call& call, const char* name, const Tensor& tensor, c10::SymIntArrayRef expected);

void check_not_empty(Call& call, const char* name, const Tensor& tensor,
                     Products products = kEveryProduct);

// The tensor is 1-D, with one value or `length` of them.
void check_one_or_each(Call& call, const char* name, const Tensor& tensor,
                       const c10::SymInt& length);

// Checks that no two elements of the tensor share memory.
void check_writable(Call& call, const char* name, const Tensor& tensor);

// `out` has this shape, and no two of its elements share memory.
void check_out(Call& call, const Tensor& out, c10::SymIntArrayRef shape);

// The shape of a gate's result: that of `x`, with half of the even size along `dim`.
c10::SymDimVector halved_shape(Call& call, const char* name, const Tensor& x, int64_t dim);

}  // namespace npu_emu

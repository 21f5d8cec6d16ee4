#include "ops/npu/weight.h"

#include "ops/npu/matrices.h"
#include "ops/support/memory.h"

namespace npu_emu {

Weight::Weight(Call& call, const char* name, const Tensor& stored, const c10::SymInt& depth)
    : stored_(stored), columns_(stored.sym_size(-1)) {
  const c10::SymInt rows = stored.sym_size(-2);
  if (!is_int4()) {
    call.require(may_equal(rows, depth), name, " has shape ", stored.sym_sizes(),
                 ", expected [K, N] with K = ", depth);
  } else if (may_equal(rows, depth)) {
    columns_ = unpacked_size(call, columns_);
  } else {
    packed_along_depth_ = true;
    call.require(may_hold(unpacked_size(call, rows).sym_eq(depth)) &&
                     (is_one(rows) || is_one(columns_) || is_transposed(stored)),
                 name, " has shape ", stored.sym_sizes(), " and strides ", stored.sym_strides(),
                 ", expected packed int4 as [K, N / 8] or the transposed view of [N, K / 8], with "
                 "K = ",
                 depth);
  }
}

Weight Weight::of_expert(int64_t expert) const {
  Weight one = *this;
  one.stored_ = stored_[expert];
  return one;
}

Weight Weight::with_consecutive_words() const {
  Weight packed = *this;
  const bool is_ready = !is_int4() || stored_.stride(packed_along_depth_ ? -2 : -1) == 1;
  packed.stored_ = is_ready              ? stored_.resolve_neg()
                   : packed_along_depth_ ? row_major(stored_.mT()).mT()
                                         : row_major(stored_);
  return packed;
}

kernels::FewRowsMatmul::Weight Weight::for_kernel() const {
  const kernels::Source codes{stored_.const_data_ptr(), code_type(stored_)};
  const int64_t rows = stored_.size(0);
  const int64_t columns = columns_.expect_int();
  if (!is_int4()) return {codes, rows, columns, stored_.stride(0), stored_.stride(1)};
  if (packed_along_depth_)
    return {codes, rows * kInt4PerWord, columns, 1, stored_.stride(1) * kInt4PerWord};
  return {codes, rows, columns, stored_.stride(0) * kInt4PerWord, 1};
}

Tensor Weight::unpacked() const {
  if (!is_int4()) return stored_;
  return packed_along_depth_ ? unpack_int4(stored_.mT()).mT() : unpack_int4(stored_);
}

}  // namespace npu_emu

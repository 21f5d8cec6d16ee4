#include "ops/npu/int8_matmul.h"

#include <ATen/Context.h>
#include <ATen/cpu/Utils.h>
#include <ATen/ops/_int_mm.h>
#include <c10/util/accumulate.h>

#include "kernels/int8_matmul.h"
#include "ops/npu/matrices.h"
#include "ops/support/launch.h"
#include "ops/support/memory.h"

namespace npu_emu {
namespace {

using kernels::ByteMatrix;
using kernels::Int8Matmul;

// The stride along a dimension of the result's batches, counted from the end.
int64_t batch_stride(const Tensor& operand, int64_t dim) {
  return -dim > operand.dim() || operand.size(dim) == 1 ? 0 : operand.stride(dim);
}

std::vector<Int8Matmul::Offsets> batch_offsets(const Tensor& left, const Tensor& right,
                                               at::IntArrayRef batches) {
  std::vector<Int8Matmul::Offsets> offsets{{0, 0}};
  offsets.reserve(c10::multiply_integers(batches));
  int64_t dim = -3;
  for (auto size = batches.rbegin(); size != batches.rend(); ++size, --dim) {
    const Int8Matmul::Offsets step{batch_stride(left, dim), batch_stride(right, dim)};
    const size_t inner = offsets.size();
    for (size_t i = 0; i < inner * (*size - 1); ++i) {
      offsets.push_back({offsets[i].left + step.left, offsets[i].right + step.right});
    }
  }
  return offsets;
}

// With VNNI, torch's int8 matmul uses oneDNN. oneDNN saturates if it is told to use older
// instructions, so this tests once that its sums are exact.
bool has_vnni_library() {
  static const bool is_exact = at::cpu::is_avx512_vnni_supported() && [] {
    const Tensor largest = allocate({64, 64}, at::kChar, at::kCPU).fill_(127);
    return at::_int_mm(largest, largest).eq(64 * 127 * 127).all().item<bool>();
  }();
  return is_exact;
}

// oneDNN repacks the weight at every call, so our own loops are faster unless there are many rows.
bool suits_vnni_loops(const ByteMatrix& left, const ByteMatrix& right) {
  constexpr int64_t kMostRows = 64;
  constexpr int64_t kSmallestWeight = 4096;
  static const bool has_vnni = runs_avx512() && at::cpu::is_avx512_vnni_supported();
  return has_vnni && left.rows <= kMostRows && right.rows * right.columns >= kSmallestWeight &&
         (right.row_stride == 1 || right.column_stride == 1);
}

bool suits_library(const ByteMatrix& left, const ByteMatrix& right) {
  constexpr int64_t kLeastWork = 1 << 20;
  const bool is_dense = (right.column_stride == 1 && right.row_stride == right.columns) ||
                        (right.row_stride == 1 && right.column_stride == right.rows);
  const bool streams_in_place = left.rows <= Int8Matmul::kFewRows && right.column_stride == 1;
  return is_dense && !streams_in_place && std::min(right.rows, right.columns) > 1 &&
         right.rows * right.columns >= kLeastWork / left.rows && instruction_set() > 0 &&
         at::globalContext().userEnabledMkldnn() && has_vnni_library();
}

Tensor matrix_in(const Tensor& operand, const ByteMatrix& matrix, int64_t offset) {
  return operand.as_strided({matrix.rows, matrix.columns},
                            {matrix.row_stride, matrix.column_stride},
                            operand.storage_offset() + offset);
}

// Multiplies a few hundred rows at a time, so that the memory for the int32 sums stays small.
void multiply_in_library(const Tensor& left, const Tensor& right, int64_t first_row,
                         const kernels::Rescaling& rescaling) {
  constexpr int64_t kRows = 512;
  const Tensor all_sums =
      allocate({std::min(kRows, left.size(0)), right.size(1)}, at::kInt, at::kCPU);
  for (int64_t row = 0; row < left.size(0); row += kRows) {
    const Tensor rows = left.slice(0, row, row + kRows);
    Tensor sums = all_sums.slice(0, 0, rows.size(0));
    at::_int_mm_out(sums, rows, right);
    launch(kernels::Rescale{sums.mutable_data_ptr<int32_t>(), first_row + row, rescaling},
           rows.size(0), by_rows_of(right.size(1)));
  }
}

}  // namespace

void multiply_int8(const Tensor& x1, const Tensor& x2, at::IntArrayRef batches,
                   const kernels::Rescaling& rescaling) {
  const Tensor rows = row_major(x1);
  const Tensor weights = x2.resolve_neg();
  const ByteMatrix right = byte_matrix(weights);
  ByteMatrix left{rows.const_data_ptr<int8_t>(), rows.size(-2), right.rows, right.rows, 1};
  // Where one weight serves all the batches, they are just more rows.
  if (weights.numel() == right.rows * right.columns) {
    left.rows = rows.numel() / left.columns;
    batches = {};
  }
  const std::vector<Int8Matmul::Offsets> offsets = batch_offsets(rows, weights, batches);
  const auto count = static_cast<int64_t>(offsets.size());
  if (const bool uses_vnni = suits_vnni_loops(left, right);
      uses_vnni || !suits_library(left, right)) {
    return launch(Int8Matmul{left, right, offsets.data(), rescaling, uses_vnni},
                  count * right.columns,
                  Split{64, kMultipliesPerThread / (left.rows * left.columns)});
  }
  for (int64_t i = 0; i < count; ++i) {
    multiply_in_library(matrix_in(rows, left, offsets[i].left),
                        matrix_in(weights, right, offsets[i].right), i * left.rows, rescaling);
  }
}

}  // namespace npu_emu

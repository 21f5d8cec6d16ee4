// The matmuls of floats that only torch_npu has.
#include "dispatch/in_place.h"
#include "ops/npu/fused.h"
#include "ops/support/few_rows.h"

namespace npu_emu {
namespace {

using Order = std::vector<int64_t>;

// The permutation in the argument `name`. It must be `usual`, which is the default, or `other`.
Order checked_order(Call& call, const NamedArguments& given, const char* name, const Order& usual,
                    const Order& other) {
  Order order = given.optional<Order>(name).value_or(usual);
  if (order != usual && order != other) {
    call.require(usual != other, name, " is ", at::IntArrayRef(order), ", expected ",
                 at::IntArrayRef(usual));
    call.require(false, name, " is ", at::IntArrayRef(order), ", expected ", at::IntArrayRef(usual),
                 " or ", at::IntArrayRef(other));
  }
  return order;
}

Tensor transpose_batchmatmul(Call& call, const NamedArguments& given) {
  for (const char* name : {"input", "weight"}) {
    check_rank(call, name, given.tensor(name), 3, 3);
    check_not_empty(call, name, given.tensor(name));
  }
  call.require(given["bias"].isNone(), "bias is given, expected None");
  const Tensor left =
      given.tensor("input").permute(checked_order(call, given, "perm_x1", {0, 1, 2}, {1, 0, 2}));
  const Tensor right =
      given.tensor("weight").permute(checked_order(call, given, "perm_x2", {0, 1, 2}, {0, 2, 1}));
  checked_order(call, given, "perm_y", {1, 0, 2}, {1, 0, 2});
  const c10::SymInt batches = left.sym_size(0);
  const c10::SymInt columns = right.sym_size(2);
  const int64_t factor = given.optional<int64_t>("batch_split_factor").value_or(1);
  check_shape(call, "the permuted weight", right, {batches, left.sym_size(2), columns});
  call.require_on(kWithSizeLimits,
                  may_hold(batches.sym_le(65535)) && may_hold(columns.sym_le(65535)), "B is ",
                  batches, " and N is ", columns, ", expected at most 65535");
  call.require(may_divide(factor, batches), "batch_split_factor is ", factor,
               ", expected a divisor of B, which is ", batches);
  const c10::SymInt rows = left.sym_size(1);
  Tensor out = allocate(factor == 1 ? c10::SymDimVector{rows, batches, columns}
                                    : c10::SymDimVector{factor, rows, batches / factor * columns},
                        left.scalar_type(), left.device());
  if (!call.computes(out)) return out;
  const Tensor by_row = matmul_in_float32(left, right).transpose(0, 1);
  return out.copy_(factor == 1 ? by_row
                               : by_row.reshape({left.size(1), factor, -1}).transpose(0, 1));
}

Tensor plus_product(Call& call, const Tensor& x, const Tensor& weight, const Tensor& sums) {
  check_rank(call, "x", x, 2, 2);
  check_rank(call, "weight", weight, 2, 2);
  check_shape(call, "weight", weight, {x.sym_size(0), weight.sym_size(1)});
  check_shape(call, "C", sums, {x.sym_size(1), weight.sym_size(1)});
  check_writable(call, "C", sums);
  Tensor out = allocate_like(sums);
  return call.computes(out) ? out.copy_(sums).addmm_(f32(x).t(), f32(weight)) : out;
}

const Operator kPlusProduct("_matmul_add_fp32");

void matmul_add_fp32(const Tensor& x, const Tensor& weight, const Tensor& sums) {
  store_in(sums, kPlusProduct.call(x, weight, sums));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(npu_emu, m) {
  define(m, declare<transpose_batchmatmul>(
                "npu_transpose_batchmatmul(Tensor input, Tensor weight, *, Tensor? bias=None, "
                "Tensor? scale=None, int[]? perm_x1=None, int[]? perm_x2=None, int[]? perm_y=None, "
                "int? batch_split_factor=1) -> Tensor")
                .device_call("aclnnTransposeBatchMatMul")
                .accepts(kA2, {{"input", kFloats}, {"weight", same_as("input")}})
                .advises_if_lacking("Call torch.bmm, and transpose its result")
                .does_not_emulate({"scale"})
                .in_torch_npu("Multiply the permuted ``[B, M, K]`` by ``[B, K, N]``. The result is "
                              "``[M, B, N]``."));

  define(m, declare<plus_product>("_matmul_add_fp32(Tensor x, Tensor weight, Tensor C) -> Tensor")
                .device_call("LinearOperation")
                .accepts(kA2, {{"x", kF16 | kBF16}, {"weight", same_as("x")}, {"C", kF32}})
                .advises_if_lacking("Compute C += x.T @ weight")
                .reported_as("_npu_matmul_add_fp32"));

  define(m, declare<matmul_add_fp32>(
                "_npu_matmul_add_fp32(Tensor x, Tensor weight, Tensor(a!) C) -> ()")
                .composite()
                .in_atb()
                .in_torch_npu("Add ``x.T @ weight`` to the float32 ``C``."));
}

}  // namespace npu_emu

// Matmuls and convolution, with the precision of each card's matrix unit.
#include <ATen/Context.h>
#include <ATen/ExpandUtils.h>

#include "device/recipes/recipes.h"
#include "device/recipes/widening.h"
#include "ops/support/few_rows.h"
#include "ops/support/instruction_set.h"

namespace npu_emu::device {
namespace {

bool rounds_to_float16() {
  return !has(current_scope().running(), Capability::kFloat32Matmul);
}

Tensor through_float16(const Tensor& tensor) {
  return tensor.scalar_type() == at::kFloat ? tensor.to(at::kHalf).to(at::kFloat) : tensor;
}

// With these instructions torch's bfloat16 products sum in float32, and need no wider operands.
bool has_bfloat16_arithmetic() {
#ifdef __x86_64__
  static const bool has_instructions = runs_avx512() && __builtin_cpu_supports("avx512bf16");
  return has_instructions && at::globalContext().userEnabledMkldnn();
#else
  return false;
#endif
}

// If the addend does not fit, torch's kernel runs and raises its own error.
bool has_fitting_addend(const HostCall& call, const Tensor& left, const Tensor& right) {
  c10::DimVector shape(left.sizes());
  shape.back() = right.size(-1);
  const at::IntArrayRef given = call[0].toTensor().sizes();
  const auto is_real = [&](std::string_view name) { return !call.named(name).isComplexDouble(); };
  return is_real("alpha") && is_real("beta") &&
         (is_written(call.arguments()[0]) ? given == at::IntArrayRef(shape)
                                          : at::is_expandable_to(given, shape));
}

// beta * self + alpha * sums. As in torch, a beta of 0 hides a NaN in self.
Tensor with_addend(const HostCall& call, const Tensor& sums) {
  const at::Scalar alpha = call.named("alpha").toScalar();
  const at::Scalar beta = call.named("beta").toScalar();
  if (!alpha.equal(1)) sums.mul_(alpha);
  return beta.equal(0) ? sums : sums.add_(call[0].toTensor(), beta);
}

// The overloads that take an out_dtype have no CPU kernel, so the plain overloads run instead.
void run_without_out_dtype(const HostCall& call) {
  const c10::FunctionSchema& schema = call.op.schema();
  const bool has_out = schema.is_mutable();
  call.stack.erase(call.stack.begin() + (call.find("out_dtype") - call.stack.data()));
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(schema.name().c_str(), has_out ? "out" : "")
      .callBoxed(call.stack);
}

// Computes a product of a few rows, whose result has this dtype. Returns false for any other call.
bool try_few_rows(const HostCall& call, const Tensor& left, const Tensor& right, bool has_addend,
                  Dtype dtype) {
  const int64_t rank = call.op.schema().name().find("bmm") == std::string::npos ? 2 : 3;
  if (left.dim() != rank || !has_few_rows(left, right)) return false;
  if (has_addend && !has_fitting_addend(call, left, right)) return false;
  give_result(call, has_addend
                        ? with_addend(call, multiply_few_rows(left, right, at::kFloat)).to(dtype)
                        : multiply_few_rows(left, right, dtype));
  return true;
}

// The operands are all float16, or all bfloat16.
void matmul_in_16_bits(const HostCall& call, const Tensor& left, const Tensor& right,
                       bool has_addend) {
  constexpr int64_t kRowsThatRepayRepacking = 5;
  // With an alpha of 0 the matrices do not count, and torch's bfloat16 kernel then forgets beta
  // too.
  if (has_addend && call.named("alpha").toScalar().equal(0)) return widen_16_bits(call);
  const bool is_native = left.scalar_type() == at::kBFloat16 && has_bfloat16_arithmetic();
  const bool prefers_native =
      is_native && left.dim() >= 2 && left.size(-2) >= kRowsThatRepayRepacking;
  if (!prefers_native && try_few_rows(call, left, right, has_addend, left.scalar_type())) return;
  if (is_native) return call.run_cpu_kernel();
  widen_16_bits(call);
}

void matmul(const HostCall& call) {
  const size_t first = call.find("beta") != nullptr ? 1 : 0;
  const Tensor left = call[first].toTensor();
  const Tensor right = call[first + 1].toTensor();
  const Dtypes given{call[0].toTensor().scalar_type(), left.scalar_type(), right.scalar_type()};
  const IValue* out_dtype = call.find("out_dtype");
  const IValue* out = call.find("out");
  const bool fits =
      (given - kFloats).empty() && (out == nullptr || out->toTensor().dtype() == left.dtype());
  if (!fits && out_dtype == nullptr) return call.run_cpu_kernel();
  if (rounds_to_float16()) {
    call[first] = through_float16(left);
    call[first + 1] = through_float16(right);
  }
  if (out_dtype != nullptr) {
    const bool is_plain_float32 =
        first == 0 && out == nullptr && out_dtype->toScalarType() == at::kFloat;
    if (is_plain_float32 && try_few_rows(call, left, right, /*has_addend=*/false, at::kFloat))
      return;
    return run_widened(call, {kF16 | kBF16, at::kFloat, out_dtype->toScalarType()},
                       [&] { run_without_out_dtype(call); });
  }
  const Dtype dtype = left.scalar_type();
  if ((given - Dtypes{dtype}).empty()) {
    return dtype == at::kFloat ? call.run_cpu_kernel()
                               : matmul_in_16_bits(call, left, right, first == 1);
  }
  run_widened(call, {kF16 | kBF16, at::kFloat, dtype}, [&] { call.run_cpu_kernel(); });
}

void convolution(const HostCall& call) {
  if (leading_dtype(call) != at::kFloat || !rounds_to_float16()) return widen_16_bits(call);
  call.replace_all_tensors(through_float16);
  call.run_cpu_kernel();
  call.replace_all_tensors(through_float16);
}

}  // namespace

std::vector<FamilyRecipe> matmul_recipes() {
  return {
      {{"mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_"}, {matmul}},
      {{"convolution", "_convolution"}, {convolution}},
  };
}

}  // namespace npu_emu::device

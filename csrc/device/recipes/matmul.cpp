// Matmuls and convolution, with the precision of each card's matrix unit.
#include "device/recipes/recipes.h"
#include "device/recipes/widening.h"

namespace npu_emu::device {
namespace {

bool rounds_to_float16() {
  return !has(current_scope().running(), Capability::kFloat32Matmul);
}

Tensor through_float16(const Tensor& tensor) {
  return tensor.scalar_type() == at::kFloat ? tensor.to(at::kHalf).to(at::kFloat) : tensor;
}

// torch's 16-bit kernels are slow, unless a few rows meet a weight that is stored by columns.
bool is_faster_as_it_is(const Tensor& left, const Tensor& right) {
  constexpr int64_t kFewRows = 4;
  return left.dim() == 2 && right.dim() == 2 && left.size(0) <= kFewRows && right.stride(0) == 1;
}

// The overloads that take an out_dtype have no CPU kernel, so their plain twins serve.
void run_without_out_dtype(const HostCall& call) {
  const c10::FunctionSchema& schema = call.op.schema();
  const bool has_out = schema.is_mutable();
  call.stack.erase(call.stack.begin() + (call.find("out_dtype") - call.stack.data()));
  c10::Dispatcher::singleton()
      .findSchemaOrThrow(schema.name().c_str(), has_out ? "out" : "")
      .callBoxed(call.stack);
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
    return run_widened(call, {kF16 | kBF16, at::kFloat, out_dtype->toScalarType()},
                       [&] { run_without_out_dtype(call); });
  }
  const bool is_mixed = !(given - Dtypes{left.scalar_type()}).empty();
  if (!is_mixed && (left.scalar_type() == at::kFloat || is_faster_as_it_is(left, right))) {
    return call.run_cpu_kernel();
  }
  run_widened(call, {kF16 | kBF16, at::kFloat, left.scalar_type()}, [&] { call.run_cpu_kernel(); });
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

// The device's own arithmetic.
#include <ATen/ops/result_type.h>

#include "device/aten/recipes.h"
#include "device/aten/widening.h"
#include "rules/options.h"

namespace npu_emu::device {
namespace {

// The matrix units of these products have no float32.
bool rounds_to_float16() {
  return (k310P | k910).contains(current_scope().running());
}

Tensor through_float16(const Tensor& tensor) {
  return tensor.scalar_type() == at::kFloat ? tensor.to(at::kHalf).to(at::kFloat) : tensor;
}

void gelu(const HostCall& call) {
  IValue& formula = call.named("approximate");
  if (products_with(Option::kCompatibleImpl).empty() && formula == "none") formula = "tanh";
  call.run_cpu_kernel();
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

void matrix_product(const HostCall& call) {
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

// The CPU rounds alpha, and then its product, to 16 bits.
void scaled_sum(const HostCall& call) {
  const IValue& other = call.named("other");
  if (call.named("alpha").toScalar().equal(1)) return widen_if_cpu_lacks_dtype(call);
  const Dtype dtype = other.isTensor() ? at::result_type(call[0].toTensor(), other.toTensor())
                                       : at::result_type(call[0].toTensor(), other.toScalar());
  if (!is_16_bit(dtype)) return widen_if_cpu_lacks_dtype(call);
  run_widened(call, {{dtype}, at::kFloat, dtype}, [&] { call.run_cpu_kernel(); });
}

}  // namespace

std::vector<FamilyRecipe> numbers_recipes() {
  return {
      {{"gelu", "gelu_", "gelu_backward"}, {gelu}},
      {{"mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_"}, {matrix_product}},
      {{"convolution", "_convolution"}, {convolution}},
      {{"add", "add_", "sub", "sub_", "rsub"}, {scaled_sum}},
  };
}

}  // namespace npu_emu::device

// The device's own arithmetic, and the calls that it takes though the CPU's kernels do not.
#include "device/aten/backward.h"
#include "device/aten/recipes.h"
#include "device/aten/widening.h"
#include "rules/options.h"

namespace npu_emu::device {
namespace {

thread_local int full_precision_depth = 0;

// The matrix units of these products have no float32.
bool rounds_to_float16() {
  return (k310P | k910).contains(current_scope().running()) && !FullPrecision::is_active();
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

// The device takes narrower indices and masks.
template <void (*Then)(const HostCall&)>
void with_usual_indices(const HostCall& call) {
  const auto convert = [&](std::string_view name, Dtype from, Dtype to) {
    IValue* value = call.find(name);
    if (value != nullptr && value->isTensor() && value->toTensor().scalar_type() == from) {
      *value = value->toTensor().to(to);
    }
  };
  for (const std::string_view name : {"target", "index", "indices"})
    convert(name, at::kInt, at::kLong);
  convert("mask", at::kByte, at::kBool);
  Then(call);
}

void softmax(const HostCall& call) {
  if (IValue& half_to_float = call.named("half_to_float"); half_to_float.toBool()) {
    half_to_float = false;
    call[0] = call[0].toTensor().to(at::kFloat);
  }
  call.run_cpu_kernel();
}

void softmax_backward(const HostCall& call) {
  const Dtype input = call.named("input_dtype").toScalarType();
  if (input == leading_dtype(call)) return call.run_cpu_kernel();
  run_widened(call, {{input}, at::kFloat, input}, [&] { call.run_cpu_kernel(); });
}

}  // namespace

FullPrecision::FullPrecision() {
  ++full_precision_depth;
}

FullPrecision::~FullPrecision() {
  --full_precision_depth;
}

bool FullPrecision::is_active() {
  return full_precision_depth > 0 || is_in_marked_node();
}

std::vector<FamilyRecipe> numbers_recipes() {
  return {
      {{"gelu", "gelu_", "gelu_backward"}, {gelu}},
      {{"mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_"}, {matrix_product}},
      {{"convolution", "_convolution"}, {convolution}},
      {{"_softmax", "_log_softmax"}, {softmax}},
      {{"_softmax_backward_data", "_log_softmax_backward_data"}, {softmax_backward}},
      {{"nll_loss_forward", "nll_loss_backward", "nll_loss2d_forward", "nll_loss2d_backward",
        "multilabel_margin_loss_forward", "multilabel_margin_loss_backward"},
       {with_usual_indices<widen_16_bits>}},
      {{"put_", "take", "index_copy", "index_copy_", "index_fill_", "max_unpool2d", "max_unpool3d",
        "masked_select", "masked_scatter_"},
       {with_usual_indices<widen_if_cpu_lacks_dtype>}},
      {{"convolution_backward", "binary_cross_entropy_with_logits", "prod", "grid_sampler_2d",
        "grid_sampler_2d_backward", "grid_sampler_3d", "grid_sampler_3d_backward",
        "upsample_linear1d", "upsample_linear1d_backward", "upsample_trilinear3d",
        "upsample_trilinear3d_backward", "_cdist_forward", "_cdist_backward", "_pdist_forward",
        "_pdist_backward"},
       {widen_16_bits}},
  };
}

}  // namespace npu_emu::device

// The five steps of SyncBatchNorm, for which torch has no CPU kernels. They compute in float32
// at least.
#include <numeric>

#include "device/recipes/recipes.h"

namespace npu_emu::device {
namespace {

Tensor wide(const IValue& value) {
  const Tensor& tensor = value.toTensor();
  return tensor.to(c10::promoteTypes(tensor.scalar_type(), at::kFloat));
}

bool is_given(const IValue& value) {
  return value.isTensor() && value.toTensor().defined();
}

// Every dimension but the channels'.
std::vector<int64_t> pooled(const Tensor& input) {
  TORCH_CHECK(input.dim() >= 2, "expected an input of at least 2 dimensions, not ", input.dim());
  std::vector<int64_t> dims(input.dim() - 1, 0);
  std::iota(dims.begin() + 1, dims.end(), 2);
  return dims;
}

// A value for each channel, shaped to broadcast over the input.
Tensor per_channel(const HostCall& call, std::string_view name, double absent = 0) {
  const Tensor& input = call.named("input").toTensor();
  if (!is_given(call.named(name))) return wide(input.new_full({}, absent));
  std::vector<int64_t> shape(input.dim(), 1);
  shape.at(1) = input.size(1);
  return wide(call.named(name)).reshape(shape);
}

Tensor centred(const HostCall& call) {
  return wide(call.named("input")).sub(per_channel(call, "mean"));
}

void stats(const HostCall& call) {
  const Tensor x = wide(call.named("input"));
  const std::vector<int64_t> dims = pooled(x);
  call.give(x.mean(dims),
            x.var(dims, /*unbiased=*/false).add_(call.named("eps").toDouble()).rsqrt_());
}

void gather_stats(const HostCall& call) {
  const double eps = call.named("eps").toDouble();
  const Tensor counts = wide(call.named("counts")).unsqueeze(1);
  const Tensor total = counts.sum();
  const auto weighted = [&](const Tensor& by_rank) {
    return by_rank.masked_fill(counts.eq(0), 0).mul(counts).sum(0).div(total);
  };
  const Tensor means = wide(call.named("mean"));
  const Tensor mean = weighted(means);
  const Tensor variance =
      weighted(wide(call.named("invstd")).pow(-2).sub(eps).add(means.sub(mean).square()));
  const auto update = [&](std::string_view name, const Tensor& value) {
    const IValue& running = call.named(name);
    if (!is_given(running)) return;
    const double momentum = call.named("momentum").toDouble();
    running.toTensor().copy_(wide(running).mul(1 - momentum).add(value, momentum));
  };
  update("running_mean", mean);
  update("running_var", variance.mul(total).div(total.sub(1)));
  const Dtype given = call.named("mean").toTensor().scalar_type();
  call.give(mean.to(given), variance.add(eps).rsqrt().to(given));
}

void normalize(const HostCall& call) {
  const Tensor result = centred(call)
                            .mul(per_channel(call, "invstd"))
                            .mul(per_channel(call, "weight", 1))
                            .add(per_channel(call, "bias"))
                            .to(call.named("input").toTensor().scalar_type());
  give_result(call, result);
}

void reduce_gradient(const HostCall& call) {
  const Tensor gradient = wide(call.named("grad_out"));
  const Tensor sum = gradient.sum(pooled(gradient));
  const Tensor sum_by_input = gradient.mul(centred(call)).sum(pooled(gradient));
  const IValue& weight = call.named("weight");
  const Dtype of_parameters = (is_given(weight) ? weight.toTensor() : sum).scalar_type();
  const auto wanted = [&](std::string_view flag, const Tensor& value, Dtype dtype) {
    return call.named(flag).toBool() ? value.to(dtype, /*non_blocking=*/false, /*copy=*/true)
                                     : Tensor();
  };
  call.give(wanted("input_g", sum, sum.scalar_type()),
            wanted("input_g", sum_by_input, sum.scalar_type()),
            wanted("weight_g", sum_by_input.mul(wide(call.named("invstd"))), of_parameters),
            wanted("bias_g", sum, of_parameters));
}

void input_gradient(const HostCall& call) {
  const Tensor total = wide(call.named("count")).sum();
  const Tensor invstd = per_channel(call, "invstd");
  const Tensor through_statistics = centred(call)
                                        .mul(invstd.square())
                                        .mul(per_channel(call, "sum_dy_xmu"))
                                        .add(per_channel(call, "sum_dy"))
                                        .div(total);
  call.give(wide(call.named("grad_out"))
                .sub(through_statistics)
                .mul(invstd)
                .mul(per_channel(call, "weight", 1))
                .to(call.named("input").toTensor().scalar_type()));
}

}  // namespace

std::vector<FamilyRecipe> batch_norm_recipes() {
  return {
      {{"batch_norm_stats"}, {stats}},
      {{"batch_norm_gather_stats_with_counts"}, {gather_stats}},
      {{"batch_norm_elemt"}, {normalize}},
      {{"batch_norm_backward_reduce"}, {reduce_gradient}},
      {{"batch_norm_backward_elemt"}, {input_gradient}},
  };
}

}  // namespace npu_emu::device

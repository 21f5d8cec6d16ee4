#include "device/bridge/searches.h"

#include <cmath>

namespace npu_emu::device {
namespace {

constexpr double kLargestHalf = 65504;
constexpr double kMask = -1e9;  // values at or below this one are attention masks

bool has_bool_index(const IValue& indices) {
  bool found = false;
  for_each_tensor(indices, [&](const Tensor& index) {
    found |=
        !index.is_cpu() && (index.scalar_type() == at::kBool || index.scalar_type() == at::kByte);
  });
  return found;
}

bool is_searched(const Tensor& tensor) {
  return kFloats.contains(tensor.scalar_type()) && tensor.numel() > 0 && !tensor._is_zerotensor();
}

bool has_positive_infinity(const Tensor& tensor) {
  return tensor.isposinf().any().item<bool>();
}

}  // namespace

bool waits_for_card(const Boxed& call) {
  const std::string& name = call.op.schema().name();
  if (name == "aten::copy_") return call[0].toTensor().is_cpu() && !call[2].toBool();
  if (name == "aten::index") return has_bool_index(call[1]);
  // index_put of one value under a mask runs as masked_fill, which does not wait.
  if (name.find("index_put") != std::string::npos)
    return has_bool_index(call[1]) && (call[2].toTensor().numel() != 1 || accumulates(call));
  if (name == "aten::repeat_interleave")
    return call.named("repeats").isTensor() && call.named("output_size").isNone();
  if (name == "aten::one_hot") return call.named("num_classes") == -1;
  return call.op.hasTag(at::Tag::data_dependent_output) ||
         (call.op.hasTag(at::Tag::dynamic_output_shape) && name != "aten::_ctc_loss");
}

// This also reads outputs, which may be uninitialized. A stray infinity there can only hide an
// overflow.
Float16Search::Float16Search(const Boxed& call) : dtypes_(dtypes_of(call.values())) {
  for (size_t i = call.op.schema().name() == "aten::copy_" ? 1 : 0; i < call.size(); ++i) {
    was_given_infinity_ |= call[i].isDouble() && std::isinf(call[i].toDouble());
    for_each_tensor(call[i], [&](const Tensor& tensor) {
      was_given_infinity_ |= tensor.is_floating_point() && tensor.element_size() > 1 &&
                             tensor.isinf().any().item<bool>();
    });
  }
}

void Float16Search::look_at_results(const Boxed& call, const ActiveRecorders& recorders) const {
  const auto report = [&](const std::string& message, double peak) {
    recorders.record({Kind::kFloat16, call.op.schema().name(), Reason::plain(message), dtypes_,
                      Raised::kNo, peak});
  };
  for (const IValue& result : call.values()) {
    for_each_tensor(result, [&](const Tensor& tensor) {
      if (!is_searched(tensor)) return;
      if (tensor.scalar_type() == at::kHalf) {
        if (was_given_infinity_ || !has_positive_infinity(tensor)) return;
        return report("A float16 result overflowed.", 0);
      }
      const Tensor values = tensor.to(at::kFloat).nan_to_num(0, 0, 0);
      const auto peak = values.masked_fill_(tensor.le(kMask), 0).abs_().max().item<double>();
      if (peak <= kLargestHalf) return;
      report("A result is beyond 65504, and would overflow in float16.", peak);
    });
  }
}

}  // namespace npu_emu::device

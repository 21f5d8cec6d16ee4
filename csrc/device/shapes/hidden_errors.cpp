#include "device/shapes/hidden_errors.h"

#include <ATen/ops/zeros.h>

#include <unordered_set>

#include "device/bridge/bridge.h"
#include "device/bridge/running_node.h"
#include "device/shapes/uncomputed.h"

namespace npu_emu::device {
namespace {

void check_range(const Boxed& call, const Tensor& indices, int64_t size, bool may_be_negative,
                 std::optional<int64_t> ignored = {}) {
  if (!indices.defined() || !(kI32 | kI64).contains(indices.scalar_type()) || is_large(indices) ||
      is_uncomputed(indices))
    return;
  const auto guard = below_autograd();
  const Tensor values = Crossing().to_host(indices);
  Tensor is_outside = values.ge(size).logical_or_(values.lt(may_be_negative ? -size : 0));
  if (ignored) is_outside.logical_and_(values.ne(*ignored));
  TORCH_CHECK_INDEX(!is_outside.any().item<bool>(), call.op.schema().name(), ": index ",
                    values.masked_select(is_outside)[0].item<int64_t>(),
                    " is out of bounds for size ", size);
}

Tensor miniature_of(const Tensor& tensor) {
  if (tensor.is_cpu() && tensor.dim() == 0) return tensor;
  c10::DimVector sizes;
  c10::DimVector distinct;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    sizes.push_back(std::min<int64_t>(tensor.size(dim), 2));
    distinct.push_back(tensor.stride(dim) == 0 ? std::min<int64_t>(sizes.back(), 1) : sizes.back());
  }
  return at::zeros(distinct, tensor.scalar_type()).expand(sizes);
}

// Any other error may come from the miniature's small sizes or its zeros.
bool holds_at_any_size(const c10::Error& error) {
  constexpr std::array<std::string_view, 3> kWords{"type", "not implemented for",
                                                   "single memory location"};
  return std::any_of(kWords.begin(), kWords.end(), [&](std::string_view words) {
    return error.msg().find(words) != std::string::npos;
  });
}

}  // namespace

void check_indices(const Boxed& call) {
  if (call.size() < 2 || !call[0].isTensor() || call[0].toTensor().dim() == 0) return;
  const Tensor& self = call[0].toTensor();
  const std::string& name = call.op.schema().name();
  if (const IValue* index = call.find("index");
      index != nullptr && index->isTensor() && call.find("dim") != nullptr) {
    check_range(call, index->toTensor(), self.size(call.named("dim").toInt()),
                name.starts_with("aten::index_fill"));
  } else if (name == "aten::nll_loss_forward" || name == "aten::nll_loss2d_forward") {
    check_range(call, call[1].toTensor(), self.size(self.dim() > 1 ? 1 : 0), false,
                call.named("ignore_index").toInt());
  } else if (name == "aten::index" || name == "aten::_index_put_impl_") {
    int64_t dim = 0;
    for (const IValue& member : call[1].toListRef()) {
      const Tensor indices = member.isTensor() ? member.toTensor() : Tensor();
      const bool is_mask = indices.defined() && (kBool | kU8).contains(indices.scalar_type());
      check_range(call, indices, self.size(dim), true);
      dim += is_mask ? indices.dim() : 1;
    }
  }
}

void check_on_miniature(const Boxed& call, RunKernel on_meta, RunKernel on_cpu) {
  // Kernels of backward trust their sizes, and autograd has chosen their dtypes.
  if (call.op.schema().name().find("backward") != std::string::npos || is_autograds_own()) return;
  thread_local std::unordered_set<std::string> passed;
  Stack stack = call.values().vec();
  const auto guard = below_autograd();
  std::string kind = kind_of_shapes(call);
  if (passed.contains(kind)) return;
  const Boxed small(call.op, stack);
  small.replace_all_tensors(miniature_of);
  const auto shapes = known_shapes(small, on_meta);
  constexpr int64_t kStillSmall = 1 << 20;
  try {
    if (shapes && shapes->new_bytes() < kStillSmall) on_cpu(small);
  } catch (const c10::Error& error) {
    if (holds_at_any_size(error)) throw;
  }
  if (passed.size() >= kMostRemembered) passed.clear();
  passed.insert(std::move(kind));
}

}  // namespace npu_emu::device

#include "ops/npu/indices.h"

#include <algorithm>

#include "ops/support/memory.h"

namespace npu_emu {

std::vector<int64_t> to_integers(const Tensor& tensor) {
  if (tensor.is_meta()) return {};
  const Tensor values = row_major(tensor.to(at::kLong));
  const auto* first = values.const_data_ptr<int64_t>();
  return {first, first + values.numel()};
}

Tensor index_tensor(const std::vector<int64_t>& values) {
  Tensor tensor = allocate({static_cast<int64_t>(values.size())}, at::kLong, at::kCPU);
  std::copy(values.begin(), values.end(), tensor.mutable_data_ptr<int64_t>());
  return tensor;
}

}  // namespace npu_emu

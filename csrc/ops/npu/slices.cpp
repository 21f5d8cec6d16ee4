#include "ops/npu/slices.h"

#include <algorithm>

namespace npu_emu {

void for_each_slice(const Tensor& tensor, int64_t leading_dims,
                    c10::function_ref<void(Slice)> visit) {
  constexpr int64_t kElements = 1 << 17;
  if (leading_dims <= 0 || tensor.numel() <= kElements) return visit({-1, 0, 0});
  const at::IntArrayRef sizes = tensor.sizes().slice(0, leading_dims);
  const int64_t dim = std::max_element(sizes.begin(), sizes.end()) - sizes.begin();
  const int64_t step = std::max<int64_t>(kElements / (tensor.numel() / sizes[dim]), 1);
  for (int64_t start = 0; start < sizes[dim]; start += step) visit({dim, start, start + step});
}

}  // namespace npu_emu

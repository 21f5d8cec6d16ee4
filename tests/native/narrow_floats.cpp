// Quantizes three values to each 8-bit float through the C interface, and prints the bytes.
#include <array>
#include <cstdio>

#include "acl/acl.h"
#include "aclnnop/aclnn_quantize.h"

namespace {

template <typename T, size_t Size>
aclTensor* vector_of(std::array<T, Size>& values, aclDataType type) {
  const int64_t size = Size;
  return aclCreateTensor(&size, 1, type, nullptr, 0, ACL_FORMAT_ND, &size, 1, values.data());
}

}  // namespace

int main() {
  std::array<float, 3> x{1, 35, 1000};
  std::array<float, 1> scale{2};
  std::array<float, 1> zero_point{0.25F};
  std::array<uint8_t, 3> codes{};
  for (const aclDataType type : {ACL_HIFLOAT8, ACL_FLOAT8_E5M2, ACL_FLOAT8_E4M3FN}) {
    const std::array tensors{vector_of(x, ACL_FLOAT), vector_of(scale, ACL_FLOAT),
                             vector_of(zero_point, ACL_FLOAT), vector_of(codes, type)};
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const bool works = aclnnQuantizeGetWorkspaceSize(tensors[0], tensors[1], tensors[2], type, 0,
                                                     tensors[3], &size, &executor) == 0 &&
                       aclnnQuantize(nullptr, size, executor, nullptr) == 0;
    for (const aclTensor* tensor : tensors) aclDestroyTensor(tensor);
    if (works) {
      std::printf("%d %d %d\n", codes[0], codes[1], codes[2]);
    } else {
      std::puts(aclGetRecentErrMsg());
    }
  }
}

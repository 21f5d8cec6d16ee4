// What aclTensor and aclIntArray hold, and their way into ATen.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "aclnn/acl_meta.h"

struct aclTensor {
  std::vector<int64_t> sizes;
  std::optional<std::vector<int64_t>> strides;
  std::vector<int64_t> storage_sizes;
  int64_t offset;
  aclDataType dtype;
  aclFormat format;
  void* data;
};

struct aclIntArray {
  std::vector<int64_t> values;
};

namespace npu_emu::capi {

at::ScalarType to_dtype(aclDataType dtype, const char* name);

// A CPU tensor over the program's memory, once the description is known to be sound.
at::Tensor to_tensor(const aclTensor* handle, const char* name);

std::vector<int64_t> to_values(const aclIntArray* handle, const char* name);

}  // namespace npu_emu::capi

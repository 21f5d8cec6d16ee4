// What aclTensor and aclIntArray hold, and their way into ATen.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <vector>

#include "aclnn/acl_meta.h"
#include "capi/memory.h"

struct aclTensor {
  std::vector<int64_t> sizes;
  std::optional<std::vector<int64_t>> strides;
  std::vector<int64_t> storage_sizes;
  int64_t offset;
  aclDataType dtype;
  aclFormat format;
  void* data;
  npu_emu::capi::Memory memory;
};

struct aclIntArray {
  std::vector<int64_t> values;
};

namespace npu_emu::capi {

at::ScalarType to_dtype(aclDataType dtype, const char* name);

// A tensor argument. It outlives its descriptor, which a program may destroy between the phases.
class Operand {
 public:
  Operand(const aclTensor* handle, const char* name);

  // A CPU tensor over the program's memory, after checking that memory and the descriptor.
  at::Tensor tensor() const;

 private:
  std::shared_ptr<const aclTensor> view_;
  const char* name_;
};

std::vector<int64_t> to_values(const aclIntArray* handle, const char* name);

}  // namespace npu_emu::capi

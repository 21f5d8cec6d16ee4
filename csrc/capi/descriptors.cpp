#include "capi/descriptors.h"

#include <ATen/ops/from_blob.h>
#include <c10/util/strides.h>

#include <algorithm>

#include "capi/handles.h"
#include "rules/dtypes.h"

namespace npu_emu::capi {
namespace {

// Far above any operator's limit. It keeps a garbage length from causing a huge read.
constexpr uint64_t kMaxLength = 1024;

std::vector<int64_t> read_array(const int64_t* values, uint64_t length, const char* name) {
  if (length == 0) return {};
  require_pointer(values, name);
  require(length <= kMaxLength, name, " has ", length, " values, expected at most ", kMaxLength);
  return {values, values + length};
}

int64_t multiply_add(int64_t a, int64_t b, int64_t c, const char* name) {
  int64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result) && !__builtin_add_overflow(result, c, &result),
          "the sizes, strides or offset of ", name, " overflow 64 bits");
  return result;
}

// Also makes sure that the bytes, and the strides of a contiguous layout, fit 64 bits.
int64_t count_elements(at::IntArrayRef sizes, int64_t width, const char* name) {
  int64_t elements = 1;
  int64_t bytes = width;
  for (const int64_t size : sizes) {
    require(size >= 0, name, " has the sizes ", sizes, ", expected none to be negative");
    bytes = multiply_add(bytes, std::max<int64_t>(size, 1), 0, name);
    elements *= size;
  }
  return elements;
}

at::Tensor to_tensor(const aclTensor& view, const char* name) {
  require(ACL_FORMAT_NCHW <= view.format && view.format <= ACL_FORMAT_ND, name, " has the format ",
          view.format, ", expected ACL_FORMAT_ND, _NCHW or _NHWC");
  const at::ScalarType dtype = to_dtype(view.dtype, name);
  const auto width = static_cast<int64_t>(c10::elementSize(dtype));
  const int64_t capacity = count_elements(view.storage_sizes, width, name);
  const bool empty = count_elements(view.sizes, width, name) == 0;
  const at::DimVector strides =
      view.strides ? at::DimVector(*view.strides) : c10::contiguous_strides(view.sizes);

  require(view.offset >= 0, name, " has the offset ", view.offset, ", expected at least 0");
  int64_t last = view.offset;
  for (size_t i = 0; i < strides.size(); ++i) {
    require(strides[i] >= 0, name, " has the strides ", at::IntArrayRef(strides),
            ", expected none to be negative");
    if (!empty) last = multiply_add(view.sizes[i] - 1, strides[i], last, name);
  }
  if (empty) return at::from_blob(view.data, view.sizes, dtype);

  require(last < capacity, name, " reaches element ", last, ", outside its storage of ", capacity);
  require_pointer(view.data, c10::str("the data of ", name));
  const int64_t alignment = at::isComplexType(dtype) ? width / 2 : width;
  require(reinterpret_cast<uintptr_t>(view.data) % alignment == 0, "the data of ", name,
          " is not aligned to ", alignment, " bytes");
  const auto hold = [block = view.memory.claim((last + 1) * width, name)](void*) {};
  return at::from_blob(static_cast<char*>(view.data) + view.offset * width, view.sizes, strides,
                       hold, dtype);
}

}  // namespace

at::ScalarType to_dtype(aclDataType dtype, const char* name) {
  constexpr int64_t kFirstNumberOfTorchNpu = 256;
  constexpr Dtypes kNotInHeader = kI4 | kE8M0 | kFloat4;
  for (const DtypeNames& known : dtype_table()) {
    if (known.number == kFirstNumberOfTorchNpu + dtype && !kNotInHeader.contains(known.dtype))
      return known.dtype;
  }
  throw BadArgument(c10::str(name, " has the data type ", dtype, ", expected an aclDataType"));
}

Operand::Operand(const aclTensor* handle, const char* name)
    : view_(Handles<aclTensor>::get(handle, name)), name_(name) {}

at::Tensor Operand::tensor() const {
  return to_tensor(*view_, name_);
}

std::vector<int64_t> to_values(const aclIntArray* handle, const char* name) {
  return Handles<aclIntArray>::get(handle, name)->values;
}

}  // namespace npu_emu::capi

using namespace npu_emu::capi;

aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType,
                           const int64_t* stride, int64_t offset, aclFormat format,
                           const int64_t* storageDims, uint64_t storageDimsNum, void* data) {
  aclTensor* handle = nullptr;
  operator_status(__func__, [&] {
    aclTensor view{read_array(viewDims, viewDimsNum, "viewDims"),
                   std::nullopt,
                   read_array(storageDims, storageDimsNum, "storageDims"),
                   offset,
                   dataType,
                   format,
                   data,
                   Memory(data)};
    if (stride != nullptr) view.strides = read_array(stride, viewDimsNum, "stride");
    handle = Handles<aclTensor>::add(std::make_shared<aclTensor>(std::move(view)));
  });
  return handle;
}

aclIntArray* aclCreateIntArray(const int64_t* values, uint64_t size) {
  aclIntArray* handle = nullptr;
  operator_status(__func__, [&] {
    handle = Handles<aclIntArray>::add(
        std::make_shared<aclIntArray>(aclIntArray{read_array(values, size, "values")}));
  });
  return handle;
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  return operator_status(__func__, [&] {
    if (tensor != nullptr) Handles<aclTensor>::take(tensor, "tensor");
  });
}

aclnnStatus aclDestroyIntArray(const aclIntArray* array) {
  return operator_status(__func__, [&] {
    if (array != nullptr) Handles<aclIntArray>::take(array, "array");
  });
}

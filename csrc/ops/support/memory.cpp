#include "ops/support/memory.h"

#include <ATen/Dispatch.h>
#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>
#include <sys/mman.h>

#include <algorithm>
#include <numeric>

#include "ops/support/kept_blocks.h"

namespace npu_emu {
namespace {

// Without huge pages, writing a large new result spends most of its time in page faults. This is
// only advice, so the operating system may ignore it.
void advise_huge_pages([[maybe_unused]] const at::Tensor& tensor) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  void* start = tensor.mutable_data_ptr();
  size_t bytes = tensor.nbytes();
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

at::Tensor on_large_block(at::IntArrayRef sizes, at::ScalarType dtype, size_t bytes) {
  c10::Storage storage({}, bytes, large_block(bytes), c10::GetCPUAllocator(), /*resizable=*/true);
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU),
      c10::scalarTypeToTypeMeta(dtype));
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return tensor;
}

bool is_row_major(const at::Tensor& tensor) {
  return tensor.is_contiguous() && !tensor.is_neg();
}

// From the first byte of a tensor that is not empty to just past its last.
size_t extent_in_bytes(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

bool share_memory(const at::Tensor& a, const at::Tensor& b) {
  const auto a_start = reinterpret_cast<uintptr_t>(a.const_data_ptr());
  const auto b_start = reinterpret_cast<uintptr_t>(b.const_data_ptr());
  return a_start < b_start + extent_in_bytes(b) && b_start < a_start + extent_in_bytes(a);
}

}  // namespace

at::Tensor allocate(c10::SymIntArrayRef shape, at::ScalarType dtype, at::Device device) {
  if (device.is_meta()) return at::empty_symint(shape, at::device(device).dtype(dtype));
  const at::IntArrayRef sizes = C10_AS_INTARRAYREF_SLOW(shape);
  at::detail::check_size_nonnegative(sizes);
  const size_t bytes = at::detail::computeStorageNbytesContiguous(sizes, c10::elementSize(dtype));
  at::Tensor tensor = bytes < kMappedByMalloc ? at::Tensor(at::detail::empty_cpu(sizes, dtype))
                                              : on_large_block(sizes, dtype, bytes);
  advise_huge_pages(tensor);
  return tensor;
}

at::Tensor allocate_zeros(c10::SymIntArrayRef shape, at::ScalarType dtype, at::Device device) {
  const at::Tensor tensor = allocate(shape, dtype, device);
  return device.is_meta() ? tensor : tensor.zero_();
}

at::Tensor row_major(const at::Tensor& tensor) {
  if (is_row_major(tensor)) return tensor;
  return allocate(tensor.sym_sizes(), tensor.scalar_type(), at::kCPU).copy_(tensor);
}

std::vector<float> to_floats(const at::Tensor& tensor) {
  const at::Tensor values = row_major(tensor);
  return AT_DISPATCH_ALL_TYPES_AND2(at::kHalf, at::kBFloat16, values.scalar_type(), "to_floats",
                                    [&] {
                                      const auto* first = values.const_data_ptr<scalar_t>();
                                      return std::vector<float>(first, first + values.numel());
                                    });
}

std::vector<float> spread_floats(const std::optional<at::Tensor>& tensor, int64_t count,
                                 float absent) {
  std::vector<float> values = tensor ? to_floats(*tensor) : std::vector<float>{absent};
  values.resize(count, values.front());
  return values;
}

c10::DimVector innermost_first(const at::Tensor& tensor) {
  c10::DimVector order(tensor.dim());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    return std::pair(tensor.stride(a), b) < std::pair(tensor.stride(b), a);
  });
  return order;
}

void write_into(const at::Tensor& out, std::initializer_list<at::Tensor> inputs,
                c10::function_ref<void(const at::Tensor&)> write) {
  const auto is_read = [&](const at::Tensor& input) {
    return input.defined() && share_memory(input, out);
  };
  if (is_row_major(out) && std::none_of(inputs.begin(), inputs.end(), is_read)) return write(out);
  const at::Tensor staged = allocate(out.sym_sizes(), out.scalar_type(), at::kCPU);
  write(staged);
  out.copy_(staged);
}

}  // namespace npu_emu

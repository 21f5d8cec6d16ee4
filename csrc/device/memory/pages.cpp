#include "device/memory/pages.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>

namespace npu_emu::device {
namespace {

struct Mapping {
  static void destroy(void* context) {
    const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(context));
    munmap(mapping->start, mapping->bytes);
  }

  void* start;
  size_t bytes;
};

bool is_plain_zero(const IValue& value) {
  if (value.isDouble()) return value.toDouble() == 0 && !std::signbit(value.toDouble());
  return value.isInt() ? value.toInt() == 0 : value.isBool() && !value.toBool();
}

}  // namespace

c10::DataPtr untouched_pages(size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  TORCH_CHECK(start != MAP_FAILED, "npu_emu: the host cannot allocate ", bytes,
              " bytes for the card");
  madvise(start, bytes, MADV_NOHUGEPAGE);  // or one written byte would cost 2 MiB
  return {start, new Mapping{start, bytes}, Mapping::destroy, at::kCPU};
}

void zero_by_pages(const Tensor& tensor) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  char* const start = static_cast<char*>(tensor.mutable_data_ptr());
  char* const end = start + tensor.nbytes();
  void* first = start;
  size_t bytes = tensor.nbytes();
  const bool has_pages = std::align(page, page, first, bytes) != nullptr;
  bytes -= bytes % page;
  if (!has_pages || madvise(first, bytes, MADV_DONTNEED) != 0) return std::fill(start, end, 0);
  madvise(first, bytes, MADV_NOHUGEPAGE);
  std::fill(start, static_cast<char*>(first), 0);
  std::fill(static_cast<char*>(first) + bytes, end, 0);
}

void give_back_free_pages() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

bool zeroes_many_pages(const Boxed& call) {
  constexpr size_t kMany = 4 << 20;
  const std::string& name = call.op.schema().name();
  if (name != "aten::zero_" && (name != "aten::fill_" || !is_plain_zero(call[1]))) return false;
  const Tensor& tensor = call[0].toTensor();
  return tensor.nbytes() >= kMany && tensor.is_non_overlapping_and_dense() && !tensor.is_meta() &&
         !tensor.is_quantized() && !tensor.is_neg() && !tensor.is_conj() &&
         tensor.scalar_type() != Dtype::Float8_e8m0fnu;
}

bool fits_host(const Tensor& tensor) {
  static const auto memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return tensor.layout() != at::kStrided || tensor.is_nested() || tensor.nbytes() <= memory ||
         !tensor.is_non_overlapping_and_dense();
}

void raise_larger_than_host(const Tensor& tensor) {
  TORCH_CHECK(false, "npu_emu: a result of ", tensor.nbytes(),
              " bytes does not fit the host's memory. Run it with npu-emu on --shapes-only");
}

}  // namespace npu_emu::device

// What an npu storage remembers. Its format changes no shape, stride or value.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>

#include "rules/contains.h"

namespace npu_emu {

inline constexpr int64_t kNchw = 0;
inline constexpr int64_t kNd = 2;
inline constexpr int64_t kFractalNz = 29;
inline constexpr int64_t kNcdhw = 30;
// The formats that only the device's own operators can read.
inline constexpr std::array<int64_t, 6> kInternalFormats{3, 4, 12, kFractalNz, 32, 33};

inline int64_t format_of_new_tensor(int64_t rank) {
  if (rank == 4) return kNchw;
  return rank == 5 ? kNcdhw : kNd;
}

// The context of the device's DataPtrs starts with this.
struct Mark {
  virtual ~Mark() = default;
  static void destroy(void* mark) { delete static_cast<Mark*>(mark); }

  // Null for memory that is not the device's.
  static Mark* of(const c10::Storage& storage) {
    return storage.unsafeGetStorageImpl()->_mutable_data_ptr_no_checks().cast_context<Mark>(
        destroy);
  }
  static Mark* of(const at::Tensor& tensor) {
    return tensor.has_storage() ? of(tensor.storage()) : nullptr;
  }

  int64_t format = kNd;
  bool is_on_host = false;     // see empty_with_swapped_memory
  bool is_uncomputed = false;  // see device/shapes/uncomputed.h
};

// Also true of the CPU alias of an npu tensor, which is what an operator's body gets.
inline bool is_on_device(const at::Tensor& tensor) {
  return Mark::of(tensor) != nullptr;
}

// A compiler's meta tensors may have symbolic sizes. The meta tensors of a call that --shapes-only
// skips have real sizes.
inline bool may_be_symbolic(const at::Tensor& tensor) {
  return tensor.is_meta() && !is_on_device(tensor);
}

inline at::Tensor keeping_format(const at::Tensor& copy, const at::Tensor& original) {
  if (is_on_device(copy) && is_on_device(original))
    Mark::of(copy)->format = Mark::of(original)->format;
  return copy;
}

// The answer matters only on the products that allow internal formats.
inline bool has_internal_format(const at::Tensor& tensor) {
  const Mark* mark = Mark::of(tensor);
  return mark != nullptr && contains(kInternalFormats, mark->format);
}

inline bool is_fractal_nz(const at::Tensor& tensor) {
  const Mark* mark = Mark::of(tensor);
  return mark != nullptr && mark->format == kFractalNz;
}

}  // namespace npu_emu

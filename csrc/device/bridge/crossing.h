#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

namespace npu_emu::device {

// A tensor with the shape, strides and dtype of `like`, over `storage`, on that storage's device.
at::Tensor view_of(const c10::Storage& storage, const at::Tensor& like);

// Another library may keep the memory that it returns, in a way that no reference count shows.
enum class Results : uint8_t { kGivenAway, kMayBeKept };

// One call's way to the host and back. No byte is copied: each npu storage gets one CPU twin, so
// that torch's overlap checks still fire, and each npu tensor one CPU alias.
class Crossing {
 public:
  explicit Crossing(Results results = Results::kGivenAway) : results_(results) {}

  // The CPU alias of an npu tensor. Any other tensor is returned as it is.
  at::Tensor to_host(const at::Tensor& tensor);

  // to_host will give zeros in the tensor's place, which take memory only where they are written.
  void give_blank_for(const at::Tensor& tensor);

  // After the call: gives the originals the memory and the shapes that it gave their aliases.
  void keep_resizes();

  // An alias becomes its original again, and a view of a twin becomes a view of the npu storage. A
  // fresh tensor moves to the card in place, unless something else holds it. Then it is copied.
  at::Tensor to_device(const at::Tensor& result, c10::DeviceIndex card) const;

 private:
  template <typename T>
  struct Pair {
    T original;
    T host;
  };

  const c10::Storage& twin_of(const c10::Storage& storage);

  Results results_;
  c10::SmallVector<Pair<c10::Storage>, 6> storages_;
  c10::SmallVector<Pair<at::Tensor>, 6> tensors_;
};

}  // namespace npu_emu::device

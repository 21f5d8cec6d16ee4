// The one binding that needs torch's headers, which are slow to compile.
#include <pybind11/pybind11.h>

#include "device/hccl.h"
#include "python/bindings.h"

// As torch declares it, so that its Backend class serves.
PYBIND11_DECLARE_HOLDER_TYPE(T, c10::intrusive_ptr<T>, true)

namespace npu_emu {

// Python's reference to gloo is kept, since it alone releases the GIL while gloo's threads end.
void bind_hccl(pybind11::module_& module) {
  module.def(
      "hccl_over",
      [](c10d::Backend* gloo, c10d::Store* store) {
        return device::hccl_over(c10::intrusive_ptr<c10d::Backend>::reclaim_copy(gloo),
                                 c10::intrusive_ptr<c10d::Store>::reclaim_copy(store));
      },
      pybind11::keep_alive<0, 1>());
}

}  // namespace npu_emu

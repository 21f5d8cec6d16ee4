// The one binding that needs torch's headers, which are slow to compile.
#include <pybind11/pybind11.h>

#include "device/hccl/backend.h"
#include "python/bindings.h"

// The same holder type as torch's, so that torch's Backend can be our base class.
PYBIND11_DECLARE_HOLDER_TYPE(T, c10::intrusive_ptr<T>, true)

namespace npu_emu {

// The class is made on demand, since a torch without torch.distributed lacks its base.
void bind_hccl(pybind11::module_& module) {
  namespace py = pybind11;
  using device::hccl::Backend;
  module.def("define_hccl_backend", [scope = py::handle(module)]() -> py::object {
    const auto over_gloo = [](c10d::Backend* gloo, const std::string& name) {
      return c10::make_intrusive<Backend>(device::hccl::Gloo::reclaim_copy(gloo), name);
    };
    const auto name = [](const Backend& backend, int /*rank*/, bool /*init_comm*/) {
      return backend.name();
    };
    // keep_alive holds gloo's Python object, since only that object's destructor releases the GIL
    // while gloo's threads end.
    return py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(scope,
                                                                           "ProcessGroupHCCL")
        .def(py::init(over_gloo), py::keep_alive<1, 2>())
        .def("get_hccl_comm_name", name, py::arg("rank"), py::arg("init_comm") = true);
  });
}

}  // namespace npu_emu

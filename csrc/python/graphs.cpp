// The classes and functions behind torch_npu/npu/graphs.py.
#include "device/graphs/graph.h"
#include "judge/capturing.h"
#include "python/bindings.h"

namespace npu_emu {

void bind_graphs(pybind11::module_ module) {
  namespace py = pybind11;
  using device::ExternalEvent;
  using device::Graph;
  // Any of these may run the steps of a replay.
  const py::call_guard<py::gil_scoped_release> without_gil;
  py::class_<Graph>(module, "Graph")
      .def(py::init())
      .def("begin", &Graph::begin)
      .def("end", &Graph::end)
      .def("replay", &Graph::replay, without_gil);
  py::class_<ExternalEvent, std::shared_ptr<ExternalEvent>>(module, "ExternalEvent")
      .def(py::init())
      .def("record", &ExternalEvent::record, without_gil)
      .def("reset", &ExternalEvent::reset, without_gil)
      .def("wait", &ExternalEvent::wait, without_gil);
  const py::class_<device::TaskGroup, std::shared_ptr<device::TaskGroup>> handle(
      module, "_NPUTaskGroupHandle");
  module.def("is_capturing", is_capturing_graph);
  module.def("begin_task_group", device::begin_task_group);
  module.def("end_task_group", device::end_task_group);
  module.def("begin_update", device::begin_update, py::arg("handle").none(false));
  module.def("end_update", device::end_update);
}

}  // namespace npu_emu

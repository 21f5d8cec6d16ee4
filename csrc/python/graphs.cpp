// The classes and functions behind torch_npu/npu/graphs.py.
#include "device/graphs/external_event.h"
#include "device/graphs/graph.h"
#include "device/graphs/task_group.h"
#include "device/runtime/cards.h"
#include "device/runtime/streams.h"
#include "judge/capturing.h"
#include "python/bindings.h"

namespace npu_emu {

void bind_graphs(pybind11::module_ module) {
  namespace py = pybind11;
  using device::current_stream;
  using device::ExternalEvent;
  using device::Graph;
  // Any of these may run the steps of a replay.
  const py::call_guard<py::gil_scoped_release> without_gil;
  py::class_<Graph>(module, "Graph")
      .def(py::init())
      .def("begin", &Graph::begin)
      .def("end", &Graph::end)
      .def("forget_paused_replays", &Graph::forget_paused_replays, without_gil)
      .def("replay", &Graph::replay, without_gil);
  py::class_<ExternalEvent, std::shared_ptr<ExternalEvent>>(module, "ExternalEvent")
      .def(py::init())
      .def(
          "record", [](ExternalEvent& event) { event.record(current_stream(-1)); }, without_gil)
      .def(
          "reset", [](ExternalEvent& event) { event.reset(current_stream(-1)); }, without_gil)
      .def("wait", [](ExternalEvent& event) { event.wait(current_stream(-1)); }, without_gil);
  const py::class_<device::TaskGroup, std::shared_ptr<device::TaskGroup>> handle(
      module, "_NPUTaskGroupHandle");
  module.def("is_capturing", is_capturing_graph);
  module.def("is_recording", [] { return this_threads_capture() != nullptr; });  // an update too
  module.def("refuse_waiting", refuse_waiting);
  module.def("begin_task_group", device::begin_task_group);
  module.def("end_task_group", device::end_task_group);
  module.def("begin_update", device::begin_update, py::arg("handle").none(false));
  module.def("end_update", device::end_update);
}

}  // namespace npu_emu

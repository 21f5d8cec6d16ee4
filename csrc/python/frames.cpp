// Reads Python's frames for judge/interpreter.h.
#include <pybind11/pybind11.h>

#include "judge/interpreter.h"
#include "python/bindings.h"

namespace npu_emu {
namespace {

namespace py = pybind11;

Frame current_frame() {
  const py::gil_scoped_acquire python;
  return PyEval_GetFrame();
}

// torch wraps a __torch_dispatch__ in functions that turn its compiler off.
bool is_compilers_wrapper(const py::object& code) {
  const py::object ends_with = code.attr("co_filename").attr("endswith");
  return ends_with(py::make_tuple("torch/_compile.py", "torch/_dynamo/eval_frame.py")).cast<bool>();
}

// The outermost function decides. A __torch_dispatch__ only passes torch's own calls on.
bool has_entered_program(Frame caller) {
  const py::gil_scoped_acquire python;
  bool is_program = false;
  auto frame = py::reinterpret_borrow<py::object>(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame && !frame.is_none() && frame.ptr() != caller; frame = frame.attr("f_back")) {
    const py::object code = frame.attr("f_code");
    const auto name = code.attr("co_name").cast<std::string>();
    if (name == "_engine_run_backward") break;
    if (!is_compilers_wrapper(code)) is_program = name != "__torch_dispatch__";
  }
  return is_program;
}

bool is_interruption(const std::exception& error) {
  const auto* of_python = dynamic_cast<const py::error_already_set*>(&error);
  const py::gil_scoped_acquire python;
  return of_python != nullptr && !of_python->matches(PyExc_Exception);
}

}  // namespace

void lend_interpreter() {
  interpreter() = {current_frame, has_entered_program, is_interruption};
}

}  // namespace npu_emu

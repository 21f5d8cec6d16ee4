// The parts of npu_emu._C that have files of their own.
#pragma once

#include <pybind11/pybind11.h>

namespace npu_emu {

void bind_recorder(pybind11::module_& module);
void bind_graphs(pybind11::module_ module);
void bind_memory(pybind11::module_ module);
void bind_hccl(pybind11::module_& module);

// Gives judge/interpreter.h its view of Python's frames.
void lend_interpreter();

}  // namespace npu_emu

// The cards' memory, and --shapes-only. _report/memory.py reads the ledgers.
#include <pybind11/stl.h>

#include "device/device.h"
#include "device/memory/account.h"
#include "device/shapes/uncomputed.h"
#include "judge/mapped.h"
#include "python/bindings.h"

namespace npu_emu {
namespace {

namespace py = pybind11;
using py::arg;

py::dict read_ledger(const std::string& path) {
  const auto file = mapped<device::LedgerFile>(path, /*creates=*/false);
  py::dict products;
  for (const Product product : kEveryProduct.members()) {
    const auto& of = file->products.at(static_cast<size_t>(product));
    products[py::cast(name_of(product))] = py::dict(
        arg("peak") = of.peak, arg("of_others") = of.of_others, arg("last_holder") = of.last_holder,
        arg("held") = of.held, arg("highest") = of.highest);
  }
  return py::dict(arg("node") = file->node, arg("card") = file->card,
                  arg("milliseconds") = file->milliseconds, arg("points") = file->points,
                  arg("products") = products);
}

}  // namespace

// The callbacks serve until the process ends, so they are never freed.
void bind_memory(py::module_ module) {
  module.def("free_memory", device::free_memory);
  module.def("set_fraction", device::set_memory_fraction);
  module.attr("LEDGER_BYTES") = sizeof(device::LedgerFile);
  module.def("read_ledger", read_ledger);
  module.def("keep_ledgers", [](const std::string& folder, py::function current_holder) {
    device::keep_ledgers(folder, [ask = current_holder.release()](bool is_small) {
      const py::gil_scoped_acquire python;
      return ask(is_small).cast<device::Holder>();
    });
  });
  module.def("compute_only_shapes", [](py::function end_run) {
    device::compute_only_shapes([end = end_run.release()](int64_t count) {
      const py::gil_scoped_acquire python;
      end(count);
    });
  });
}

}  // namespace npu_emu

// npu_emu._C: state and introspection. Operators go through torch.ops, not through here.
#include <c10/util/StringUtil.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "device/device.h"
#include "device/graph.h"
#include "dispatch/catalogue.h"
#include "dispatch/listener.h"
#include "dispatch/scope.h"
#include "dispatch/site_log.h"
#include "dispatch/warnings.h"
#include "ops/mobile/onert_multiplier.h"
#include "ops/support/instruction_set.h"
#include "ops/support/probability.h"
#include "rules/aten.h"
#include "rules/contains.h"
#include "rules/options.h"

namespace npu_emu {

void bind_hccl(pybind11::module_& module);
void lend_interpreter();

namespace {

namespace py = pybind11;

std::optional<std::string_view> exchange_by_name(std::optional<std::string_view> name) {
  const auto previous =
      exchange_thread_product(name ? std::optional(parse_product(*name)) : std::nullopt);
  return previous ? std::optional(name_of(*previous)) : std::nullopt;
}

py::dict properties_of_card(std::string_view name) {
  const Product product = parse_product(name);
  return py::dict(py::arg("name") = card_of(product).name,
                  py::arg("soc_version") = card_of(product).soc_version,
                  py::arg("memory") = device::memory_of_card(product),
                  py::arg("has_bfloat16") = !kWithoutBFloat16.contains(product));
}

void bind_products(py::module_& module) {
  module.def("product_names", [] {
    py::list names;
    for (const Product product : kProducts) names.append(name_of(product));
    return names;
  });
  module.def("canonical_name", [](std::string_view name) { return name_of(parse_product(name)); });
  module.def("current_product", [] { return name_of(current_scope().running()); });
  module.def("set_default_product",
             [](std::string_view name) { set_default_product(parse_product(name)); });
  module.def("exchange_thread_product", exchange_by_name);
  module.def("card", properties_of_card);
}

py::list supported_dtypes(std::string_view op, std::string_view argument,
                          std::string_view product) {
  const auto of_ours = [&](const Rules& rules) {
    return rules.supported(rules.index_of(argument), parse_product(product));
  };
  const bool is_aten = op.rfind("aten::", 0) == 0;
  py::list names;
  for (const Dtype dtype : listed(is_aten ? supported_by_aten(op, argument, parse_product(product))
                                          : of_ours(rules_of(op)))) {
    names.append(torch_name(dtype));
  }
  return names;
}

void bind_catalogue(py::module_& module) {
  module.def("operator_arguments", [] {
    py::dict arguments;
    for (const Rules* rules : all_rules()) arguments[py::cast(rules->name)] = rules->arguments;
    return arguments;
  });
  module.def("supported_dtypes", supported_dtypes);
  module.def("aten_rows", [](std::string_view op) {
    py::list rows;
    for (const AtenRow* row : rows_named(AtenName(op))) {
      py::dict cells;
      for (size_t i = 0; i < kAtenColumns.size(); ++i)
        cells[py::cast(kAtenColumns[i])] = row->cells[i];
      rows.append(cells);
    }
    return rows;
  });
  module.def("falls_back", [](std::string_view op) { return falls_back(AtenName(op)); });
  module.def("quantized_names", [] {
    py::list names;
    for (const auto [given, meant] : kQuantizedNames) {
      names.append(py::make_tuple(torch_name(given), torch_name(meant), static_cast<int>(meant)));
    }
    return names;
  });
  module.def("dtype_numbers", [] {
    py::dict numbers;
    for (const DtypeNumber& known : dtype_numbers()) numbers[known.name] = known.number;
    return numbers;
  });
  module.def("torch_npu_functions", [] {
    py::list functions;
    for (const auto& [schema, doc] : torch_npu_functions())
      functions.append(py::make_tuple(schema, doc));
    return functions;
  });
  module.def("define_torch_npu_operators", [] { define_torch_npu_operators(/*on_device=*/false); });
}

// The log may be destroyed on a thread without Python, so it only borrows these objects.
std::shared_ptr<SiteLog> make_log(py::handle locate, py::handle stop, py::handle changed) {
  return std::make_shared<SiteLog>(
      [locate] {
        const py::gil_scoped_acquire python;
        return locate().cast<std::string>();
      },
      [stop] {
        const py::gil_scoped_acquire python;
        PyErr_SetNone(stop.ptr());
        throw py::error_already_set();
      },
      [changed] {
        const py::gil_scoped_acquire python;
        if (!changed.is_none()) changed();
      });
}

// No interrupt can come between this guard and its undoing, as one could in Python.
template <typename Log>
void run_recorded(const std::shared_ptr<Log>& log, const py::function& function) {
  Scope scope = current_scope();
  scope.recorders.push_back(log);
  const ScopeGuard guard(std::move(scope));
  function();
}

py::list sites_of(const SiteLog& log) {
  py::list sites;
  for (const SiteLog::Site& site : log.sites()) {
    py::list objections;
    for (const Objection& one : site.objections) {
      objections.append(
          py::make_tuple(name_of(one.product), one.outcome == Outcome::kRefused, one.message));
    }
    sites.append(py::make_tuple(py::bytes(site.location), site.op, objections));
  }
  return sites;
}

// In the order of Kind.
constexpr std::array<std::string_view, 7> kKindNames{
    "refused", "not_emulated", "cpu_fallback", "float64", "sync", "float16", "in_doubt"};

void tell(py::handle found, const Notice& notice, const std::vector<Objection>& objections) {
  std::string dtypes;
  for (const Dtype dtype : notice.dtypes)
    dtypes += (dtypes.empty() ? "" : ", ") + torch_name(dtype);
  const py::gil_scoped_acquire python;
  py::list causes;
  for (const Objection& one : objections)
    causes.append(py::make_tuple(name_of(one.product), one.message, one.cause));
  found(kKindNames.at(static_cast<size_t>(notice.kind)), notice.op, dtypes, causes, notice.raises,
        notice.peak);
}

// It only borrows `found`, for the same reason as the log.
std::shared_ptr<Listener> make_listener(const std::string& counts,
                                        const std::vector<std::string>& products, bool keeps_going,
                                        const std::vector<std::string>& searches,
                                        py::handle found) {
  Listener::Settings settings{{}, keeps_going, {}};
  for (const std::string& name : products) settings.products |= {parse_product(name)};
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    if (contains(searches, kKindNames[kind])) settings.searches |= {static_cast<Kind>(kind)};
  }
  return std::make_shared<Listener>(
      counts, settings, [found](const Notice& notice, const std::vector<Objection>& objections) {
        tell(found, notice, objections);
      });
}

std::vector<int64_t> counts_of(const Listener& listener) {
  const Listener::Counts& counts = listener.counts();
  std::vector<int64_t> all{counts.for_any.judged, counts.for_any.unchecked};
  for (const auto& calls : counts.by_product)
    all.insert(all.end(), {calls.judged, calls.unchecked});
  all.push_back(counts.peak_memory);
  return all;
}

void bind_recorder(py::module_& module) {
  py::class_<Listener, std::shared_ptr<Listener>>(module, "Listener")
      .def(py::init(&make_listener), py::keep_alive<1, 6>())
      .def("run", run_recorded<Listener>)
      .def("counts", counts_of)
      .def("hear_process",
           [](py::object self) { set_process_recorder(self.release().cast<Listener*>()); });
  py::class_<SiteLog, std::shared_ptr<SiteLog>>(module, "SiteLog")
      .def(py::init(&make_log), py::arg(), py::arg(), py::arg("changed") = py::none(),
           py::keep_alive<1, 4>())
      .def("hear_thread",
           [](py::object self) {
             add_thread_recorder(self.release().cast<std::shared_ptr<SiteLog>>());
           })
      .def("run", run_recorded<SiteLog>)
      .def("sites", sites_of)
      .def("stopped_at",
           [](const SiteLog& log) { return py::bytes(log.stopped_at().value_or("")); });
}

void bind_device(py::module_ module) {
  module.def("turn_on", device::turn_on);
  module.def("is_on", device::is_on);
  module.def("card_count", [] { return static_cast<int>(device::card_count()); });
  module.def("settle_card_count", device::settle_card_count);
  module.def("is_in_bad_fork", device::is_in_bad_fork);
  module.def("set_memory_fraction", device::set_memory_fraction);
  module.def("is_capturing", device::is_capturing);
  py::class_<device::Graph>(module, "Graph")
      .def(py::init())
      .def("begin", &device::Graph::begin)
      .def("end", &device::Graph::end)
      .def("replay", &device::Graph::replay, py::call_guard<py::gil_scoped_release>());
  module.attr("MOST_CARDS") = device::kMaxCards;
  module.def("option", [](std::string_view name) {
    return products_with(parse_option(name)).contains(current_scope().running());
  });
  module.def("set_option",
             [](std::string_view name, bool enabled) { set_option(parse_option(name), enabled); });
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  send_warnings_to([](const std::string& message) {
    const py::gil_scoped_acquire python;
    if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 1) != 0) throw py::error_already_set();
  });
  lend_interpreter();
  bind_products(module);
  bind_catalogue(module);
  bind_recorder(module);
  bind_hccl(module);
  bind_device(module.def_submodule("device"));
  module.def("check_probability", [](double p) {
    if (is_probability(p)) return;
    throw py::value_error(c10::str("dropout probability p is ", p, kProbabilities));
  });
  module.def("quantize_multiplier", [](double real) {
    const auto [multiplier, shift] = quantize_multiplier(real);
    return std::pair(multiplier, shift);
  });
  module.def("instruction_set", [] { return kernels::kBuilds.at(instruction_set()).name; });
}

}  // namespace npu_emu

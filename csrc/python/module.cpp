// npu_emu._C: state and introspection. Operators go through torch.ops, not through here.
#include <c10/util/StringUtil.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "device/device.h"
#include "device/runtime/cards.h"
#include "dispatch/catalogue.h"
#include "judge/scope.h"
#include "judge/warnings.h"
#include "ops/mobile/onert_multiplier.h"
#include "ops/support/instruction_set.h"
#include "ops/support/probability.h"
#include "python/bindings.h"
#include "rules/aten.h"
#include "rules/aten_lists.h"
#include "rules/options.h"

namespace npu_emu {

namespace {

namespace py = pybind11;

std::optional<std::string_view> exchange_by_name(std::optional<std::string_view> name) {
  const auto previous =
      exchange_thread_product(name ? std::optional(parse_product(*name)) : std::nullopt);
  return previous ? std::optional(name_of(*previous)) : std::nullopt;
}

py::dict product_record(std::string_view name) {
  const Product product = parse_product(name);
  return py::dict(py::arg("name") = record_of(product).device_name,
                  py::arg("chip") = record_of(product).chip,
                  py::arg("soc_version") = record_of(product).soc_version,
                  py::arg("memory") = device::memory_of_card(product),
                  py::arg("cube_cores") = record_of(product).cores.cube,
                  py::arg("vector_cores") = record_of(product).cores.vector,
                  py::arg("cache") = record_of(product).cores.cache_mebibytes << 20,
                  py::arg("has_bfloat16") = has(product, Capability::kBFloat16),
                  py::arg("has_infinity") = has(product, Capability::kInfinity));
}

void bind_products(py::module_& module) {
  module.def("product_names", [] {
    py::list names;
    for (const Product product : kEveryProduct.members()) names.append(name_of(product));
    return names;
  });
  module.def("canonical_name", [](std::string_view name) { return name_of(parse_product(name)); });
  module.def("current_product", [] { return name_of(current_scope().running()); });
  module.def("set_default_product",
             [](std::string_view name) { set_default_product(parse_product(name)); });
  module.def("exchange_starting_product", [](std::string_view name) {
    return name_of(exchange_starting_product(parse_product(name)));
  });
  module.def("exchange_thread_product", exchange_by_name);
  module.def("product_record", product_record);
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
  module.def("needs_no_rule", [](std::string_view op) { return needs_no_rule(AtenName(op)); });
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
  module.def("is_judged_whole", [](std::string_view op) { return is_judged_whole(AtenName(op)); });
  module.def("quantized_names", [] {
    py::list names;
    for (const auto [given, meant] : kQuantizedNames) {
      names.append(py::make_tuple(torch_name(given), torch_name(meant), static_cast<int>(meant)));
    }
    return names;
  });
  module.def("dtype_numbers", [] {
    py::dict numbers;
    for (const DtypeNames& known : dtype_table()) numbers[py::cast(known.name)] = known.number;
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

void bind_device(py::module_ module) {
  module.def("turn_on", device::turn_on);
  module.def("is_on", device::is_on);
  module.def("card_count", [] { return static_cast<int>(device::card_count()); });
  module.def("number_in_machine", [](int card) {
    return device::number_in_machine(static_cast<c10::DeviceIndex>(card));
  });
  module.def("settle_card_count", device::settle_card_count);
  module.def("is_in_bad_fork", device::is_in_bad_fork);
  module.attr("MOST_CARDS") = device::kMaxCards;
  module.attr("USUAL_CARDS") = device::kUsualCards;
  module.def("option", [](std::string_view name) {
    return products_with(parse_option(name)).contains(current_scope().running());
  });
  module.def("set_option", [](std::string_view name, bool enabled) {
    const Option option = parse_option(name);
    set_option(option, enabled);
    if (enabled && !products_with(option).contains(current_scope().running()))
      warn_once(c10::str("Current device only support ", name, "=False"));
  });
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
  bind_memory(module.def_submodule("memory"));
  bind_graphs(module.def_submodule("graphs"));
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

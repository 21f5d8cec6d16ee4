// npu_emu._C: product state and introspection. Operators go through torch.ops, not through here.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "ops/onert_multiplier.h"
#include "ops/support/instruction_set.h"
#include "products/table.h"

namespace npu_emu {
namespace {

std::vector<std::string_view> product_names() {
  std::vector<std::string_view> names;
  names.reserve(kProducts.size());
  for (const Product product : kProducts) names.push_back(name_of(product));
  return names;
}

std::optional<std::string_view> exchange_by_name(std::optional<std::string_view> name) {
  const auto previous =
      exchange_thread_product(name ? std::optional(parse_product(*name)) : std::nullopt);
  return previous ? std::optional(name_of(*previous)) : std::nullopt;
}

std::vector<std::string> supported_dtype_names(std::string_view op, std::string_view argument,
                                               std::string_view product) {
  std::vector<std::string> names;
  for (const Dtype dtype : listed(supported_dtypes(op, argument, parse_product(product)))) {
    names.push_back(torch_name(dtype));
  }
  return names;
}

pybind11::dict operator_arguments() {
  pybind11::dict arguments;
  for (const Rules& rules : product_table()) arguments[pybind11::cast(rules.op)] = rules.arguments;
  return arguments;
}

}  // namespace

PYBIND11_MODULE(_C, module) {
  module.def("product_names", product_names);
  module.def("canonical_name", [](std::string_view name) { return name_of(parse_product(name)); });
  module.def("current_product", [] { return name_of(current_product()); });
  module.def("set_default_product",
             [](std::string_view name) { set_default_product(parse_product(name)); });
  module.def("exchange_thread_product", exchange_by_name);
  module.def("operator_arguments", operator_arguments);
  module.def("supported_dtypes", supported_dtype_names);
  module.def("quantize_multiplier", [](double real) {
    const auto [multiplier, shift] = quantize_multiplier(real);
    return std::pair(multiplier, shift);
  });
  module.def("instruction_set",
             [] { return instruction_set() == kernels::Isa::kAvx2 ? "AVX2" : "portable"; });
}

}  // namespace npu_emu

// Hands the recorder's findings and counts to Python, as data. _report/collector.py takes them.
#include "judge/recorder.h"

#include <pybind11/stl.h>

#include "judge/active_recorders.h"
#include "python/bindings.h"
#include "rules/prose.h"

namespace npu_emu {
namespace {

namespace py = pybind11;
using py::arg;

// In the order of Kind.
constexpr auto kKindNames = std::to_array<std::string_view>(
    {"refused", "not_emulated", "cpu_fallback", "float64", "sync", "float16", "numbers", "unfused",
     "capability", "unknown_name", "no_rule", "card_query", "uncomputed_read", "stopped",
     "jit_compile", "sources_disagree", "missing_name", "shared_card", "uncomputed_shape"});

Kind kind_named(std::string_view name) {
  const auto* found = std::find(kKindNames.begin(), kKindNames.end(), name);
  if (found == kKindNames.end()) throw py::value_error(joined("unknown kind of finding: ", name));
  return static_cast<Kind>(found - kKindNames.begin());
}

py::dict fields_of(const Reason& reason) {
  return py::dict(arg("message") = reason.message, arg("complaint") = reason.complaint,
                  arg("cause") = reason.cause, arg("advice") = reason.advice,
                  arg("argument") = reason.argument,
                  arg("dtype") = reason.dtype ? torch_name(*reason.dtype) : "");
}

void hand_over(py::handle on_finding, const Occurrence& occurrence) {
  std::string dtypes;
  for (const Dtype dtype : occurrence.dtypes)
    dtypes += (dtypes.empty() ? "" : ", ") + torch_name(dtype);
  const py::gil_scoped_acquire python;
  py::dict reasons;
  for (const auto& [product, reason] : occurrence.reasons)
    reasons[py::cast(name_of(product))] = fields_of(reason);
  py::list cut_short;
  for (const Product product : occurrence.cut_short.members()) cut_short.append(name_of(product));
  on_finding(kKindNames.at(static_cast<size_t>(occurrence.kind)), occurrence.op, dtypes, reasons,
             arg("raised") = occurrence.raised != Raised::kNo, arg("peak") = occurrence.peak,
             arg("can_keep_going") = occurrence.raised == Raised::kUnlessKeepGoing,
             arg("in_gradient") = occurrence.in_gradient, arg("cut_short") = cut_short);
}

// For the findings that arise in Python.
void record_notice(std::string_view kind, std::string_view op, const std::string& message,
                   const std::string& advice, bool is_raised) {
  ActiveRecorders().record({kind_named(kind),
                            op,
                            Reason::plain(message, advice),
                            {},
                            is_raised ? Raised::kAlways : Raised::kNo});
}

// The recorder may be destroyed on a thread without Python, so it only borrows the Python objects.
std::shared_ptr<Recorder> make_recorder(const std::string& counts_file,
                                        const std::vector<std::string>& products, bool keeps_going,
                                        const std::vector<std::string>& searches,
                                        py::handle on_finding, py::handle end_run) {
  Recorder::Settings settings{{}, keeps_going, {}};
  for (const std::string& name : products) settings.products |= {parse_product(name)};
  for (const std::string& name : searches) settings.searches |= {kind_named(name)};
  const std::function<void()> end_in_python = [end_run] {
    const py::gil_scoped_acquire python;
    end_run();
  };
  return std::make_shared<Recorder>(
      counts_in(counts_file), settings,
      [on_finding](const Occurrence& occurrence) { hand_over(on_finding, occurrence); },
      end_run.is_none() ? nullptr : end_in_python);
}

// This is in C++ because in Python a KeyboardInterrupt could skip restoring the scope.
void record_call(const std::shared_ptr<Recorder>& recorder, const py::function& function) {
  Scope scope = current_scope();
  scope.recorders.push_back(recorder);
  const ScopeGuard guard(std::move(scope));
  function();
}

py::dict fields_of(const CallCounts& calls) {
  return py::dict(arg("judged") = calls.judged.load(), arg("in_doubt") = calls.in_doubt.load(),
                  arg("unchecked") = calls.unchecked.load());
}

py::dict fields_of(const Counts& counts) {
  py::dict by_product;
  py::dict peak_memory;
  for (const Product product : kEveryProduct.members()) {
    const auto position = static_cast<size_t>(product);
    by_product[py::cast(name_of(product))] = fields_of(counts.by_product.at(position));
    peak_memory[py::cast(name_of(product))] = counts.peak_memory.at(position).load();
  }
  return py::dict(arg("for_any") = fields_of(counts.for_any), arg("by_product") = by_product,
                  arg("peak_memory") = peak_memory,
                  arg("expected_findings") = counts.expected_findings.load());
}

}  // namespace

void bind_recorder(py::module_& module) {
  py::class_<Recorder, std::shared_ptr<Recorder>>(module, "Recorder")
      .def(py::init(&make_recorder), py::keep_alive<1, 6>(), py::keep_alive<1, 7>())
      .def("record_call", record_call)
      .def("record_process",
           [](py::object self) { set_process_recorder(self.release().cast<Recorder*>()); })
      .def("expect_finding", &Recorder::expect_finding)
      .def("counts", [](const Recorder& recorder) { return fields_of(recorder.counts()); });
  module.def("record_notice", record_notice);
  module.def("counts_in", [](const std::string& path) { return fields_of(*counts_in(path)); });
  module.attr("COUNTS_BYTES") = sizeof(Counts);
}

}  // namespace npu_emu

#include "device/bridge/registration.h"

#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

#include <map>
#include <mutex>

#include "device/recipes/attention.h"
#include "device/recipes/recipes.h"
#include "device/recipes/whole_calls.h"
#include "dispatch/registry.h"
#include "rules/aten_lists.h"

namespace npu_emu::device {
namespace {

struct Functor : c10::OperatorKernel {
  explicit Functor(Kernel kernel) : kernel(std::move(kernel)) {}
  void operator()(const OperatorHandle& op, c10::DispatchKeySet /*keys*/, Stack* stack) {
    kernel(op, *stack);
  }

  Kernel kernel;
};

torch::CppFunction boxed(const Kernel& kernel) {
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Functor>(kernel));
}

torch::Library& library_for(const std::string& space, Key key) {
  static auto& libraries = *new std::map<std::pair<std::string, Key>, torch::Library>;
  return libraries.try_emplace({space, key}, torch::Library::IMPL, space, key, __FILE__, __LINE__)
      .first->second;
}

// Most operators are never called, so a bridge is built at the first call.
void add_bridge(const OperatorHandle& op, Key key, const Recipe& recipe) {
  struct Lazy {
    std::once_flag once;
    std::optional<Bridge> bridge;
  };
  add_kernel(op, {key},
             [recipe, lazy = std::make_shared<Lazy>()](const OperatorHandle& op, Stack& stack) {
               // The tracer records what convolution is made of, and must not see the aliases.
               if (c10::impl::tls_is_dispatch_key_included(Key::Tracer) &&
                   op.schema().name() == "aten::convolution")
                 return run_composite(op, stack);
               std::call_once(lazy->once, [&] { lazy->bridge.emplace(op.schema(), recipe); });
               (*lazy->bridge)(op, stack);
             });
}

// For another library's operator, which may be loaded at any time.
void bridge_any(const OperatorHandle& op, Stack& stack) {
  static auto& bridges = *new std::map<std::string, Bridge>;
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  const Bridge& bridge =
      bridges.try_emplace(c10::toString(op.schema()), op.schema(), Recipe{}).first->second;
  lock.unlock();
  bridge(op, stack);
}

void refuse_layout(const OperatorHandle& op, Stack& /*stack*/) {
  const std::string& name = op.schema().name();
  raise_not_emulated(name,
                     c10::str("sparse and nested tensors on the npu device are not emulated, but ",
                              name, " met one."),
                     "Use dense tensors, or keep this one on the CPU.");
}

std::map<std::string_view, Recipe> recipes_by_family() {
  std::map<std::string_view, Recipe> recipes;
  for (const auto& group : {matmul_recipes(), elementwise_recipes(), long_sum_recipes(),
                            cpu_gap_recipes(), core_recipes(), batch_norm_recipes()}) {
    for (const auto& [families, recipe] : group) {
      for (const std::string_view family : families) recipes.emplace(family, recipe);
    }
  }
  return recipes;
}

// An out= overload that torch generates calls the plain one, and copies its result.
bool only_calls_another(const OperatorHandle& op) {
  return op.hasKernelForDispatchKey(Key::CompositeImplicitAutograd) ||
         (op.hasKernelForDispatchKey(Key::CompositeExplicitAutograd) &&
          op.hasTag(at::Tag::generated));
}

// A fallback is not enough: a composite would outrank it, and the parts would be judged.
void register_aten() {
  const std::map<std::string_view, Recipe> recipes = recipes_by_family();
  for (const c10::OperatorName& name : c10::Dispatcher::singleton().getAllOpNames()) {
    const auto op = c10::Dispatcher::singleton().findSchema(name);
    if (!op || name.getNamespace() != "aten") continue;
    if (op->hasKernelForDispatchKey(Key::QuantizedCPU) &&
        !op->hasKernelForDispatchKey(Key::QuantizedPrivateUse1)) {
      add_bridge(*op, Key::QuantizedPrivateUse1, {});
    }
    if (op->hasKernelForDispatchKey(Key::PrivateUse1)) continue;
    const AtenName parts(name.name);
    auto recipe = recipes.find(c10::str(parts.family, ".", name.overload_name));
    if (recipe == recipes.end()) recipe = recipes.find(parts.family);
    const bool has_cpu_kernel = op->hasKernelForDispatchKey(Key::CPU);
    if (recipe != recipes.end() && (has_cpu_kernel || !only_calls_another(*op))) {
      add_bridge(*op, Key::PrivateUse1, recipe->second);
    } else if (has_cpu_kernel ||
               (!only_calls_another(*op) && falls_back(AtenName(c10::toString(name))))) {
      add_bridge(*op, Key::PrivateUse1, {});
    } else {
      register_composite(*op);
    }
  }
}

}  // namespace

OperatorHandle find_operator(std::string_view name) {
  const size_t dot = std::min(name.find('.'), name.size());
  const std::string overload(name.substr(std::min(dot + 1, name.size())));
  return c10::Dispatcher::singleton().findSchemaOrThrow(std::string(name.substr(0, dot)).c_str(),
                                                        overload.c_str());
}

void add_kernel(const OperatorHandle& op, std::initializer_list<Key> keys, const Kernel& kernel) {
  const std::string space(op.operator_name().getNamespace().value());
  for (const Key key : keys)
    library_for(space, key).impl(c10::toString(op.operator_name()).c_str(), boxed(kernel));
}

void add_kernel(const char* name, std::initializer_list<Key> keys, void (*kernel)(const Boxed&)) {
  add_kernel(find_operator(name), keys,
             [kernel](const OperatorHandle& op, Stack& stack) { kernel({op, stack}); });
}

void add_fallback(Key key, const Kernel& kernel) {
  library_for("_", key).fallback(kernel ? boxed(kernel) : torch::CppFunction::makeFallthrough());
}

void run_composite(const OperatorHandle& op, Stack& stack) {
  for (const Key key :
       {Key::CompositeExplicitAutogradNonFunctional, Key::CompositeExplicitAutograd}) {
    if (op.hasKernelForDispatchKey(key)) return op.callBoxedForDispatchKey(key, stack);
  }
  op.callBoxedForDispatchKey(Key::CompositeImplicitAutograd, stack);
}

void register_kernels() {
  register_tensor_kernels();
  register_rnn_cells();
  for (const char* name : {"aten::_to_copy", "aten::copy_", "aten::empty_quantized"}) {
    add_bridge(find_operator(name), Key::QuantizedPrivateUse1, {});
  }
  register_aten();
  register_wide_gradients();
  register_attention_choice();
  register_dropout_in_place();
  // Our own bodies get the CPU aliases. On npu tensors, the calls that they make would be judged.
  const auto run_body = [](const HostCall& call) { call.run_cpu_kernel(); };
  for (const Entry& entry : entries()) {
    if (entry.traits.is_composite) continue;
    add_bridge(entry.handle, Key::PrivateUse1,
               {run_body, /*judges_itself=*/true, entry.traits.on_host});
  }
  add_fallback(Key::PrivateUse1, bridge_any);
  // torch 2.9 has no autograd fallback for this device. Collectives and other libraries' operators
  // need one.
  if (!c10::Dispatcher::singleton().hasBackendFallbackForDispatchKey(Key::AutogradPrivateUse1)) {
    library_for("_", Key::AutogradPrivateUse1)
        .fallback(torch::autograd::basicAutogradNotImplementedFallback());
  }
  for (const Key key :
       {Key::SparsePrivateUse1, Key::SparseCsrPrivateUse1, Key::NestedTensorPrivateUse1}) {
    add_fallback(key, refuse_layout);
  }
}

}  // namespace npu_emu::device

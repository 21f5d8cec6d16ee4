#include "dispatch/registry.h"

#include <torch/library.h>

#include "dispatch/boxed_tensors.h"
#include "dispatch/catalogue.h"
#include "dispatch/functionalization.h"
#include "dispatch/gradients.h"
#include "dispatch/program_modes.h"
#include "dispatch/scratch.h"
#include "dispatch/vmap.h"

namespace npu_emu {

namespace {

using Key = c10::DispatchKey;

// The entries are never destroyed: a program may call an operator while it exits.
std::deque<Entry>& mutable_entries() {
  static auto& entries = *new std::deque<Entry>;
  return entries;
}

torch::Library& new_fragment(const char* space) {
  return *new torch::Library(torch::Library::FRAGMENT, space, std::nullopt, __FILE__, __LINE__);
}

// Both a ScalarType and an int take a torch.dtype. But only an int takes torch_npu's dtype numbers,
// and lets torch.export save a quantized dtype.
std::string registered_schema(const Traits& traits) {
  constexpr std::string_view kWord = "ScalarType";
  std::string schema = traits.schema;
  if (!traits.takes_dtype_numbers()) return schema;
  for (size_t at = schema.find(kWord); at != std::string::npos; at = schema.find(kWord, at)) {
    schema.replace(at, kWord.size(), "int");
  }
  return schema;
}

c10::OperatorHandle define_schema(torch::Library& library, const Traits& traits,
                                  const c10::FunctionSchema& schema) {
  library.def(registered_schema(traits).c_str(), {at::Tag::pt2_compliant_tag});
  return c10::Dispatcher::singleton().findSchemaOrThrow(("npu_emu::" + schema.name()).c_str(),
                                                        schema.overload_name().c_str());
}

using BoxedKernel = void(const Entry&, const c10::OperatorHandle&, c10::DispatchKeySet, Stack&);

struct KernelOfEntry : c10::OperatorKernel {
  KernelOfEntry(const Entry& entry, BoxedKernel* kernel) : entry(entry), kernel(kernel) {}
  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, Stack* stack) {
    kernel(entry, op, keys, *stack);
  }

  const Entry& entry;
  BoxedKernel* kernel;
};

// A null `kernel` makes the dispatcher skip these keys.
void add_kernels(torch::Library& library, const std::string& name, const Entry& entry,
                 std::initializer_list<Key> keys, BoxedKernel* kernel) {
  for (const Key key : keys) {
    auto function = kernel == nullptr ? torch::CppFunction::makeFallthrough()
                                      : torch::CppFunction::makeFromBoxedFunctor(
                                            std::make_unique<KernelOfEntry>(entry, kernel));
    library.impl(name.c_str(), torch::dispatch(key, std::move(function)));
  }
}

// vmap must see the parts even if no argument is batched: they may draw random numbers.
void add_composite(torch::Library& library, const std::string& name, const Entry& entry,
                   BoxedKernel* kernel) {
  add_kernels(library, name, entry, {Key::CompositeImplicitAutograd, Key::FuncTorchVmapMode},
              kernel);
  if (entry.schema.is_mutable())
    add_kernels(library, name, entry, {Key::Functionalize}, run_on_copies);
}

void run_body(const Entry& entry, const c10::OperatorHandle& /*op*/, c10::DispatchKeySet /*keys*/,
              Stack& stack) {
  entry.run(stack);
}

// The calls that an opaque body makes are no concern of autograd's or autocast's.
void run_opaque_body(const Entry& entry, const c10::OperatorHandle& /*op*/,
                     c10::DispatchKeySet /*keys*/, Stack& stack) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::autograd_dispatch_keyset |
                                                 c10::autocast_dispatch_keyset);
  entry.run(stack);
}

void forward(const Entry& entry, const c10::OperatorHandle& /*op*/, c10::DispatchKeySet /*keys*/,
             Stack& stack) {
  entry.handle.callBoxed(stack);
}

void forward_on_device(const Entry& entry, const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                       Stack& stack) {
  entry.arguments.require_device(
      &*(stack.end() - static_cast<ptrdiff_t>(entry.schema.arguments().size())));
  if (!show_to_program_mode(entry, op, keys, stack)) entry.handle.callBoxed(stack);
}

void define_alias(torch::Library& library, const std::string& schema, const Entry& entry,
                  BoxedKernel* kernel) {
  library.def(schema.c_str(), {at::Tag::pt2_compliant_tag});
  add_composite(library, schema.substr(0, schema.find('(')), entry, kernel);
}

void define_self_overload(torch::Library& library, const Entry& entry, BoxedKernel* kernel) {
  if (!entry.traits.also_takes_self) return;
  const std::string schema = registered_schema(entry.traits);
  define_alias(library, entry.schema.name() + ".self(Tensor self" + schema.substr(schema.find(',')),
               entry, kernel);
}

// torch_npu names an argument `input` where our schemas have `self`. Stored programs need `self` to
// stay.
void define_input_overload(torch::Library& library, const Entry& entry, BoxedKernel* kernel) {
  constexpr std::string_view kSelf = " self";
  if (!entry.schema.argumentIndexWithName("self")) return;
  std::string arguments = registered_schema(entry.traits);
  arguments.erase(0, arguments.find('('));
  arguments.replace(arguments.find(kSelf), kSelf.size(), " input");
  const std::string& overload = entry.schema.overload_name();
  define_alias(
      library,
      c10::str(entry.schema.name(), ".", overload, overload.empty() ? "" : "_", "input", arguments),
      entry, kernel);
}

// Compilers treat such an operator as one node, and never see the calls that its body makes.
void add_opaque(torch::Library& library, const std::string& name, const Entry& entry) {
  // Other backends get the body too, for its clear error.
  add_kernels(library, name, entry,
              {Key::CPU, Key::Meta, Key::NestedTensorCPU, Key::CompositeExplicitAutograd},
              run_opaque_body);
  add_kernels(library, name, entry, {Key::Autograd},
              entry.traits.gradient == Gradient::kNone ? nullptr : run_autograd);
  if (entry.schema.is_mutable()) {
    // The body resolves lazy conjugate and negative views itself. torch's own way of doing it
    // reads a result, which an operator of Note [Mutating operators] does not have.
    add_kernels(library, name, entry, {Key::Conjugate, Key::Negative}, nullptr);
  }
  add_kernels(library, name, entry, {Key::FuncTorchBatched}, run_per_sample);
}

}  // namespace

Entry::Entry(torch::Library& library, Traits declared)
    : traits(std::move(declared)),
      schema(torch::schema(traits.schema.c_str())),
      arguments(traits, schema),
      handle(define_schema(library, traits, schema)),
      position(static_cast<int64_t>(entries().size())) {
  if (!traits.other_call) return;
  of_other_call = traits.rules;
  of_other_call.device_call = traits.other_call->name;
}

const Rules& Entry::rules_for(const c10::IValue* values) const {
  const std::optional<OtherCall>& other = traits.other_call;
  return other && other->applies(values[schema.argumentIndexWithName(other->argument).value()])
             ? of_other_call
             : traits.rules;
}

void Entry::run(Stack& stack) const {
  c10::IValue* values = stack.data() + stack.size() - schema.arguments().size();
  const bool only_forwards = traits.is_composite && traits.rules.rows.empty();
  if (!only_forwards) arguments.check_dense(values);
  Call call(rules_for(values), only_forwards);
  if (!only_forwards) call.describe(torch::jit::last(stack, schema.arguments().size()));
  arguments.judge(call, values);
  std::optional<OneKernel> kernel;
  if (traits.is_composite && !traits.torch_npu_doc.empty())
    kernel.emplace(/*is_already_charged=*/schema.is_mutable());
  if (traits.body.run_by_name != nullptr) {
    const Stack given = torch::jit::pop(stack, schema.arguments().size());
    traits.body.run_by_name(call, {schema, given}, stack);
  } else {
    arguments.drop_unused(stack);
    traits.body.run(call, stack);
  }
  call.conclude();
  if (!kernel) return;
  for (const c10::IValue& result : torch::jit::last(stack, schema.returns().size()))
    for_each_tensor(result, [&](const Tensor& tensor) { kernel->keep(tensor); });
}

void define(torch::Library& library, const Declaration& declaration) {
  const Entry& entry = mutable_entries().emplace_back(library, declaration.traits());
  const std::string name = c10::toString(entry.schema.operator_name());
  if (entry.traits.is_composite) {
    add_composite(library, name, entry, run_body);
  } else {
    add_opaque(library, name, entry);
  }
  define_self_overload(library, entry, forward);
}

const Entry& entry_named(std::string_view name) {
  for (const Entry& entry : entries()) {
    if (c10::toString(entry.schema.operator_name()) == name) return entry;
  }
  TORCH_INTERNAL_ASSERT(false, name, " was never defined");
}

const std::deque<Entry>& entries() {
  return mutable_entries();
}

void define_torch_npu_operators(bool on_device) {
  BoxedKernel* kernel = on_device ? forward_on_device : forward;
  [[maybe_unused]] static const torch::Library& defined = [=]() -> torch::Library& {
    torch::Library& library = new_fragment("npu");
    torch::Library& atb = new_fragment("atb");
    for (const Entry& entry : entries()) {
      if (entry.traits.torch_npu_doc.empty()) continue;
      define_alias(library, registered_schema(entry.traits), entry, kernel);
      if (entry.traits.in_atb) define_alias(atb, registered_schema(entry.traits), entry, kernel);
      define_self_overload(library, entry, kernel);
      define_input_overload(library, entry, kernel);
    }
    return library;
  }();
}

}  // namespace npu_emu

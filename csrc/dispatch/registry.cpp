#include "dispatch/registry.h"

#include <torch/library.h>

#include "dispatch/catalogue.h"
#include "dispatch/functionalization.h"
#include "dispatch/gradients.h"
#include "dispatch/vmap.h"

namespace npu_emu {

// Claims the namespace. Declarations add to it while the library loads.
TORCH_LIBRARY(npu_emu, library) {
  static_cast<void>(library);
}

namespace {

using Key = c10::DispatchKey;

// Nothing here is ever destroyed: a program may call an operator while it exits.
std::deque<Entry>& mutable_entries() {
  static auto& entries = *new std::deque<Entry>;
  return entries;
}

torch::Library& new_fragment(const char* space) {
  return *new torch::Library(torch::Library::FRAGMENT, space, std::nullopt, __FILE__, __LINE__);
}

torch::Library& our_library() {
  static torch::Library& library = new_fragment("npu_emu");
  return library;
}

// Both a ScalarType and an int take a torch.dtype. But only an int takes torch_npu's dtype numbers,
// and lets torch.export save a quantized dtype.
std::string registered_schema(const Traits& traits) {
  constexpr std::string_view kWord = "ScalarType";
  std::string schema = traits.schema;
  if (traits.torch_npu_doc.empty()) return schema;
  for (size_t at = schema.find(kWord); at != std::string::npos; at = schema.find(kWord, at)) {
    schema.replace(at, kWord.size(), "int");
  }
  return schema;
}

c10::OperatorHandle define(const Traits& traits, const c10::FunctionSchema& schema) {
  our_library().def(registered_schema(traits).c_str(), {at::Tag::pt2_compliant_tag});
  return c10::Dispatcher::singleton().findSchemaOrThrow(("npu_emu::" + schema.name()).c_str(),
                                                        schema.overload_name().c_str());
}

using Serve = void(const Entry&, c10::DispatchKeySet, Stack&);

struct Kernel : c10::OperatorKernel {
  Kernel(const Entry& entry, Serve* serve) : entry(entry), serve(serve) {}
  void operator()(const c10::OperatorHandle& /*op*/, c10::DispatchKeySet keys, Stack* stack) {
    serve(entry, keys, *stack);
  }

  const Entry& entry;
  Serve* serve;
};

// A null `serve` makes the dispatcher skip these keys.
void add(torch::Library& library, const std::string& name, const Entry& entry,
         std::initializer_list<Key> keys, Serve* serve) {
  for (const Key key : keys) {
    auto kernel =
        serve == nullptr
            ? torch::CppFunction::makeFallthrough()
            : torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(entry, serve));
    library.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  }
}

void add(const Entry& entry, std::initializer_list<Key> keys, Serve* serve) {
  add(our_library(), c10::toString(entry.schema.operator_name()), entry, keys, serve);
}

// vmap must see the parts even if no argument is batched: they may draw random numbers.
void add_composite(torch::Library& library, const std::string& name, const Entry& entry,
                   Serve* serve) {
  add(library, name, entry, {Key::CompositeImplicitAutograd, Key::FuncTorchVmapMode}, serve);
  if (entry.schema.is_mutable()) add(library, name, entry, {Key::Functionalize}, run_on_copies);
}

void run_body(const Entry& entry, c10::DispatchKeySet /*keys*/, Stack& stack) {
  entry.run(stack);
}

// The calls that an opaque body makes are no concern of autograd's or autocast's.
void run_opaque_body(const Entry& entry, c10::DispatchKeySet /*keys*/, Stack& stack) {
  const c10::impl::ExcludeDispatchKeyGuard guard(c10::autograd_dispatch_keyset |
                                                 c10::autocast_dispatch_keyset);
  entry.run(stack);
}

void forward(const Entry& entry, c10::DispatchKeySet /*keys*/, Stack& stack) {
  entry.handle.callBoxed(stack);
}

void forward_on_device(const Entry& entry, c10::DispatchKeySet keys, Stack& stack) {
  entry.arguments.require_device(
      &*(stack.end() - static_cast<ptrdiff_t>(entry.schema.arguments().size())));
  forward(entry, keys, stack);
}

void define_alias(torch::Library& library, const std::string& schema, const Entry& entry,
                  Serve* serve) {
  library.def(schema.c_str(), {at::Tag::pt2_compliant_tag});
  add_composite(library, schema.substr(0, schema.find('(')), entry, serve);
}

void define_self_overload(torch::Library& library, const Entry& entry, Serve* serve) {
  if (!entry.traits.also_takes_self) return;
  const std::string schema = registered_schema(entry.traits);
  define_alias(library, entry.schema.name() + ".self(Tensor self" + schema.substr(schema.find(',')),
               entry, serve);
}

// The device names `input` what our schemas name `self`. Stored programs need `self` to stay.
void define_input_overload(torch::Library& library, const Entry& entry, Serve* serve) {
  constexpr std::string_view kSelf = " self";
  if (!entry.schema.argumentIndexWithName("self")) return;
  std::string arguments = registered_schema(entry.traits);
  arguments.erase(0, arguments.find('('));
  arguments.replace(arguments.find(kSelf), kSelf.size(), " input");
  const std::string& overload = entry.schema.overload_name();
  define_alias(
      library,
      c10::str(entry.schema.name(), ".", overload, overload.empty() ? "" : "_", "input", arguments),
      entry, serve);
}

void add_opaque(const Entry& entry) {
  // Other backends get the body too, for its clear error.
  add(entry, {Key::CPU, Key::Meta, Key::NestedTensorCPU, Key::CompositeExplicitAutograd},
      run_opaque_body);
  add(entry, {Key::Autograd}, entry.traits.gradient == Gradient::kNone ? nullptr : run_autograd);
  if (entry.schema.is_mutable()) {
    // The body resolves lazy conjugate and negative views itself. torch's own way of doing it
    // reads a result, which an operator of Note [Mutating operators] does not have.
    add(entry, {Key::Conjugate, Key::Negative}, nullptr);
  }
  add(entry, {Key::FuncTorchBatched}, run_per_sample);
}

}  // namespace

Entry::Entry(Traits declared)
    : traits(std::move(declared)),
      schema(torch::schema(traits.schema.c_str())),
      arguments(traits, schema),
      handle(define(traits, schema)),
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
  const bool is_step = traits.is_composite && traits.rules.rows.empty();
  if (!is_step) arguments.check_dense(values);
  Call call(rules_for(values), is_step);
  if (!is_step) call.describe(torch::jit::last(stack, schema.arguments().size()));
  arguments.judge(call, values);
  arguments.drop_unused(stack);
  traits.body.run(call, stack);
  call.conclude();
}

const Entry& enter(const Traits& traits) {
  const Entry& entry = mutable_entries().emplace_back(traits);
  if (traits.is_composite) {
    add_composite(our_library(), c10::toString(entry.schema.operator_name()), entry, run_body);
  } else {
    add_opaque(entry);
  }
  define_self_overload(our_library(), entry, forward);
  return entry;
}

const std::deque<Entry>& entries() {
  return mutable_entries();
}

void define_torch_npu_operators(bool on_device) {
  Serve* serve = on_device ? forward_on_device : forward;
  [[maybe_unused]] static const torch::Library& defined = [=]() -> torch::Library& {
    torch::Library& library = new_fragment("npu");
    torch::Library& atb = new_fragment("atb");
    for (const Entry& entry : entries()) {
      if (entry.traits.torch_npu_doc.empty()) continue;
      define_alias(library, registered_schema(entry.traits), entry, serve);
      if (entry.traits.in_atb) define_alias(atb, registered_schema(entry.traits), entry, serve);
      define_self_overload(library, entry, serve);
      define_input_overload(library, entry, serve);
    }
    return library;
  }();
}

}  // namespace npu_emu

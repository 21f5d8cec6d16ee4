#include "dispatch/registry.h"

#include <torch/library.h>

#include "dispatch/catalogue.h"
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

// torch.export cannot save a quantized dtype as a ScalarType, but it can as an int. Both take a
// torch.dtype.
std::string with_dtypes_as_int(std::string schema) {
  constexpr std::string_view kWord = "ScalarType";
  for (size_t at = schema.find(kWord); at != std::string::npos; at = schema.find(kWord, at)) {
    schema.replace(at, kWord.size(), "int");
  }
  return schema;
}

c10::OperatorHandle define(const Traits& traits, const c10::FunctionSchema& schema) {
  const std::string text =
      traits.torch_npu_doc.empty() ? traits.schema : with_dtypes_as_int(traits.schema);
  our_library().def(text.c_str(), {at::Tag::pt2_compliant_tag});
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
void add(torch::Library& library, const Entry& entry, std::initializer_list<Key> keys,
         Serve* serve) {
  const std::string name = c10::toString(entry.schema.operator_name());
  for (const Key key : keys) {
    auto kernel =
        serve == nullptr
            ? torch::CppFunction::makeFallthrough()
            : torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Kernel>(entry, serve));
    library.impl(name.c_str(), torch::dispatch(key, std::move(kernel)));
  }
}

void add_composite(torch::Library& library, const Entry& entry, Serve* serve) {
  // vmap must see the parts even if no argument is batched: they may draw random numbers.
  add(library, entry, {Key::CompositeImplicitAutograd, Key::FuncTorchVmapMode}, serve);
}

void run_body(const Entry& entry, c10::DispatchKeySet /*keys*/, Stack& stack) {
  entry.run(stack);
}

void forward(const Entry& entry, c10::DispatchKeySet /*keys*/, Stack& stack) {
  entry.handle.callBoxed(stack);
}

void add_opaque(torch::Library& library, const Entry& entry) {
  // Other backends get the body too, for its clear error.
  add(library, entry, {Key::CPU, Key::Meta, Key::NestedTensorCPU, Key::CompositeExplicitAutograd},
      run_body);
  add(library, entry, {Key::Autograd},
      entry.traits.gradient == Gradient::kNone ? nullptr : run_autograd);
  if (entry.schema.is_mutable()) {
    // The body resolves lazy conjugate and negative views itself. torch's own way of doing it
    // reads a result, which an operator of Note [Mutating operators] does not have.
    add(library, entry, {Key::Conjugate, Key::Negative}, nullptr);
  }
  add(library, entry, {Key::FuncTorchBatched}, run_per_sample);
}

}  // namespace

Entry::Entry(Traits declared)
    : traits(std::move(declared)),
      schema(torch::schema(traits.schema.c_str())),
      arguments(traits, schema),
      handle(define(traits, schema)) {}

void Entry::run(Stack& stack) const {
  c10::IValue* values = stack.data() + stack.size() - schema.arguments().size();
  const bool is_step = traits.is_composite && traits.rules.rows.empty();
  if (!is_step) arguments.check_dense(values);
  Call call(traits.rules, is_step);
  arguments.judge(call, values);
  arguments.drop_not_emulated(stack);
  traits.body.run(call, stack);
  call.conclude();
}

const Entry& enter(const Traits& traits) {
  const Entry& entry = mutable_entries().emplace_back(traits);
  if (traits.is_composite) {
    add_composite(our_library(), entry, run_body);
  } else {
    add_opaque(our_library(), entry);
  }
  return entry;
}

const std::deque<Entry>& entries() {
  return mutable_entries();
}

void define_torch_npu_operators() {
  [[maybe_unused]] static const torch::Library& defined = []() -> torch::Library& {
    torch::Library& library = new_fragment("npu");
    for (const Entry& entry : entries()) {
      if (entry.traits.torch_npu_doc.empty()) continue;
      library.def(entry.traits.schema.c_str(), {at::Tag::pt2_compliant_tag});
      add_composite(library, entry, forward);
    }
    return library;
  }();
}

}  // namespace npu_emu

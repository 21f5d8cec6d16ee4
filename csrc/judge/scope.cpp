#include "judge/scope.h"

#include <ATen/SavedTensorHooks.h>
#include <ATen/ThreadLocalPythonObjects.h>

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <utility>

namespace npu_emu {
namespace {

// Autograd carries these objects to the thread that runs backward, which a thread_local would miss.
// Despite their name, such an object does not have to hold a Python object.
using Travelling = at::impl::ThreadLocalPythonObjects;
constexpr const char* kKey = "npu_emu";

struct StoredScope : c10::SafePyObject {
  explicit StoredScope(Scope scope) : SafePyObject(nullptr, nullptr), scope(std::move(scope)) {}
  Scope scope;
};

// A C program never stores a scope, and may call us at exit, after its thread's objects are gone.
std::atomic<bool> any_stored{false};

std::atomic<bool> default_was_set{false};
std::atomic<Recorder*> whole_process{nullptr};
thread_local const Unjudged* innermost_unjudged = nullptr;

void store(Scope scope) {
  any_stored = true;
  Travelling::set(kKey, std::make_shared<StoredScope>(std::move(scope)));
}

Product product_from_environment() {
  const char* spelling = std::getenv("NPU_EMU_PRODUCT");
  if (spelling == nullptr || *spelling == '\0') return Product::kDefault;
  try {
    return parse_product(spelling);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(std::string("NPU_EMU_PRODUCT: ") + error.what());
  }
}

std::atomic<Product>& default_product() {
  static std::atomic<Product> product{product_from_environment()};
  return product;
}

}  // namespace

Product Scope::running() const {
  return product ? *product : default_product().load();
}

bool Scope::is_chosen() const {
  return product || default_was_set;
}

Scope current_scope() {
  if (!any_stored || !Travelling::contains(kKey)) return {};
  return static_cast<const StoredScope&>(*Travelling::get(kKey)).scope;
}

void set_default_product(Product product) {
  default_product() = product;
  default_was_set = true;
}

Product exchange_starting_product(Product product) {
  return default_product().exchange(product);
}

std::optional<Product> exchange_thread_product(std::optional<Product> product) {
  Scope scope = current_scope();
  std::swap(scope.product, product);
  store(std::move(scope));
  return product;
}

ScopeGuard::ScopeGuard(Scope scope) : previous_(current_scope()) {
  store(std::move(scope));
}

ScopeGuard::~ScopeGuard() {
  store(std::move(previous_));
}

Recorder* process_recorder() {
  return whole_process;
}

void set_process_recorder(Recorder* recorder) {
  whole_process = recorder;
}

Unjudged::Unjudged() : outer_(std::exchange(innermost_unjudged, this)) {
  if (at::SavedTensorDefaultHooks::get_hooks()) caller_ = interpreter().current_frame();
}

Unjudged::~Unjudged() {
  innermost_unjudged = outer_;
}

bool Unjudged::is_active() {
  if (innermost_unjudged == nullptr) return false;
  const std::optional<Frame>& caller = innermost_unjudged->caller_;
  return !caller || !interpreter().has_entered_program(*caller);
}

}  // namespace npu_emu

#include "device/graph.h"

#include <c10/core/AutogradState.h>

#include <algorithm>

#include "device/bridge/bridge.h"
#include "device/bridge/capture.h"
#include "device/bridge/crossing.h"

namespace npu_emu::device {
namespace {

// The program may reshape its own tensor in place, or give it other data.
Tensor frozen(const Tensor& tensor) {
  return tensor.is_privateuseone() ? view_of(tensor.storage(), tensor) : tensor;
}

}  // namespace

std::shared_ptr<Capture>& Capture::current() {
  thread_local std::shared_ptr<Capture> capture;
  return capture;
}

void Capture::preserve(const Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  if (block_number(storage) >= first_block_ || preserved_.count(storage.unsafeGetStorageImpl()) > 0)
    return;
  const auto* bytes = static_cast<const char*>(storage.data());
  preserved_[storage.unsafeGetStorageImpl()] = {storage, {bytes, bytes + storage.nbytes()}};
}

void Capture::add(const Bridge& bridge, const OperatorHandle& op, Stack arguments,
                  c10::ArrayRef<IValue> results) {
  Step& step =
      steps_.emplace_back(Step{&bridge, op, std::move(arguments), {}, Unjudged::is_active()});
  for (IValue& argument : step.arguments) replace_tensors(argument, frozen);
  for (const IValue& result : results) {
    for_each_tensor(result, [&](const Tensor& tensor) { step.results.push_back(frozen(tensor)); });
  }
}

void Capture::undo_writes() {
  for (const auto& [identity, contents] : std::exchange(preserved_, {})) {
    const auto& [storage, bytes] = contents;
    std::copy_n(bytes.begin(), std::min(bytes.size(), storage.nbytes()),
                static_cast<char*>(storage.mutable_data()));
  }
}

void Capture::replay() const {
  const auto guard = below_autograd();
  for (const Step& step : steps_) {
    Stack stack = step.arguments;
    std::optional<Unjudged> as_part;
    if (step.is_unjudged) as_part.emplace();
    (*step.bridge)(step.op, stack);

    const Unjudged copies;
    auto place = step.results.begin();
    for (const IValue& result : stack) {
      for_each_tensor(result, [&](const Tensor& fresh) {
        if (!place->is_alias_of(fresh) && !fresh._is_zerotensor()) place->copy_(fresh);
        ++place;
      });
    }
  }
}

Graph::Graph() = default;

Graph::~Graph() {
  if (Capture::current() == capture_) Capture::current().reset();
}

void Graph::begin() {
  TORCH_CHECK(!is_capturing(), "this thread is already capturing an NPUGraph");
  Capture::current() = capture_ = std::make_shared<Capture>();
  // On a thread of its own, backward would escape the capture.
  c10::AutogradState& autograd = c10::AutogradState::get_tls_state();
  backward_had_threads_ = autograd.get_multithreading_enabled();
  autograd.set_multithreading_enabled(false);
}

void Graph::end() {
  TORCH_CHECK(capture_ && Capture::current() == capture_,
              "this thread is not capturing this NPUGraph");
  c10::AutogradState::get_tls_state().set_multithreading_enabled(backward_had_threads_);
  std::exchange(Capture::current(), nullptr)->undo_writes();
}

void Graph::replay() const {
  TORCH_CHECK(capture_ && Capture::current() != capture_,
              "an NPUGraph can be replayed only after it was captured");
  capture_->replay();
}

bool is_capturing() {
  return Capture::current() != nullptr;
}

}  // namespace npu_emu::device

#include "device/graphs/capture.h"

#include <c10/core/AutogradState.h>

#include <algorithm>

#include "device/bridge/bridge.h"
#include "device/memory/allocator.h"
#include "device/memory/pages.h"
#include "device/shapes/uncomputed.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

std::atomic<int64_t> last_capture{0};

// Saving a whole cache to undo the write of one row would double the host's memory. So such a call
// writes to a blank tensor instead, and the capture's later calls read the old rows.
bool writes_part_of_large(const Boxed& call, const Tensor& tensor) {
  constexpr size_t kLarge = 1 << 20;
  return tensor.is_privateuseone() && tensor.nbytes() > kLarge && writes_by_index(call);
}

}  // namespace

void require_order(bool holds, const char* op, const char* reason, const char* advice) {
  if (!holds) raise_on_every_product(op, Reason::plain(c10::str(op, ": ", reason, "."), advice));
}

void require_no_capture(const char* op) {
  require_order(Capture::current() == nullptr, op,
                "this thread is already capturing an NPUGraph, or an update",
                "End that capture first.");
}

Capture::Capture(bool is_of_graph)
    : Capturing{++last_capture, is_of_graph},
      outer_draws_(std::exchange(PrivateDraws::current(), &recording_->draws)),
      backward_had_threads_(c10::AutogradState::get_tls_state().get_multithreading_enabled()) {
  this_threads_capture() = this;
  // On a thread of its own, backward would escape the capture.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  recording_->draws.add_step = [this](const PrivateDraws::Change& change) {
    add([change](Stack& /*stack*/) { change(*PrivateDraws::current()); }, {});
  };
}

bool Capture::is_older(const Tensor& tensor) const {
  return capture_that_made(tensor.storage()) != number;
}

void Capture::preserve(const Tensor& tensor) {
  if (!is_older(tensor) || tensor.numel() == 0 || (is_large(tensor) && is_uncomputed(tensor)))
    return;
  const Tensor place = Crossing().to_host(view_of(tensor.storage(), tensor));
  const auto view = std::tuple(place.const_data_ptr(), place.scalar_type(), place.sizes().vec(),
                               place.strides().vec());
  if (!saved_views_.insert(view).second) return;
  // fill_ may write to an expanded tensor, but copy_ may not.
  Tensor distinct = place;
  const auto guard = below_autograd();
  for (int64_t dim = 0; dim < place.dim(); ++dim) {
    if (place.stride(dim) == 0) distinct = distinct.narrow(dim, 0, 1);
  }
  saved_.push_back({distinct, distinct.clone()});
}

void Capture::preserve_written(const Boxed& call, Crossing& crossing) {
  for (size_t i = 0; i < call.size(); ++i) {
    if (!may_be_written(call.arguments()[i])) continue;
    for_each_tensor(call[i], [&](const Tensor& tensor) {
      if (is_older(tensor) && writes_part_of_large(call, tensor)) {
        crossing.give_blank_for(tensor);
      } else {
        preserve(tensor);
      }
    });
  }
}

size_t Capture::use(const Tensor& tensor, Step& step) {
  const c10::Storage& storage = tensor.storage();
  const auto [entry, is_new] =
      places_.try_emplace(storage.getWeakStorageImpl(), recording_->places.size());
  const size_t position = entry->second;
  if (is_new) {
    const c10::Storage empty({}, 0, c10::DataPtr(nullptr, tensor.device()));
    recording_->by_stand_in[empty.unsafeGetStorageImpl()] = position;
    recording_->places.push_back({empty, is_older(tensor) ? storage : c10::Storage()});
  }
  Place& place = recording_->places[position];
  place.bytes = std::max(place.bytes, storage.nbytes());
  place.last_step = recording_->steps.size();
  if (const Mark* mark = Mark::of(tensor)) place.format = mark->format;
  step.used.push_back(position);
  return position;
}

// A step cannot keep the program's tensor, which the program may reshape or give other data.
Tensor Capture::stand_in(const Tensor& tensor, Step& step) {
  const size_t position = use(tensor, step);
  return view_of(recording_->places[position].stand_in, tensor);
}

void Capture::add(Action action, Stack arguments, c10::ArrayRef<Tensor> written,
                  c10::ArrayRef<IValue> results, bool rereads_host) {
  Step step{.action = std::move(action), .arguments = std::move(arguments), .group = group_};
  const auto guard = below_autograd();
  const auto recorded = [&](const Tensor& tensor) {
    if (tensor.is_privateuseone()) return stand_in(tensor, step);
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number() || !tensor.is_cpu()) return tensor;
    const bool is_written = std::any_of(written.begin(), written.end(),
                                        [&](const Tensor& one) { return one.is_same(tensor); });
    const bool is_never_read = is_shapes_only() && is_large(tensor);
    return is_written || rereads_host || is_never_read ? view_of(tensor.storage(), tensor)
                                                       : tensor.clone();
  };
  for (IValue& argument : step.arguments) replace_tensors(argument, recorded);
  const auto note_written = [&](const Tensor& tensor) {
    if (tensor.is_privateuseone()) step.written.push_back(use(tensor, step));
  };
  std::for_each(written.begin(), written.end(), note_written);
  for (const IValue& result : results) {
    for_each_tensor(result, [&](const Tensor& tensor) {
      note_written(tensor);
      step.results.push_back(tensor.is_privateuseone() ? stand_in(tensor, step) : Tensor());
    });
  }
  recording_->steps.push_back(std::move(step));
}

void Capture::add_wait(std::shared_ptr<ExternalEvent> event) {
  recording_->steps.push_back({.action = nullptr, .awaited = std::move(event)});
}

void Capture::begin_group() {
  group_ = std::make_shared<TaskGroup>();
  group_->draws = recording_->draws.count();
  recording_->steps.push_back({.action = nullptr, .group = group_});
}

std::shared_ptr<TaskGroup> Capture::end_group() {
  group_->draws = recording_->draws.count() - group_->draws;
  return std::exchange(group_, nullptr);
}

std::shared_ptr<const Recording> Capture::finish() {
  this_threads_capture() = nullptr;
  PrivateDraws::current() = outer_draws_;
  recording_->draws.add_step = nullptr;
  c10::AutogradState::get_tls_state().set_multithreading_enabled(backward_had_threads_);

  const auto guard = below_autograd();
  std::for_each(saved_.rbegin(), saved_.rend(),
                [](const Saved& one) { one.place.copy_(one.values); });
  // What the program still holds is a result. The rest are temporaries, and so is a storage that
  // was resized to nothing, as FSDP2's are.
  for (const auto& [storage, position] : places_) {
    Place& place = recording_->places[position];
    const auto held = storage.lock();
    if (held && held->nbytes() >= place.bytes) place.kept = held;
  }
  // The recorded steps cut the heap's free memory into pieces that are too small to be used again.
  give_back_free_pages();
  return recording_;
}

}  // namespace npu_emu::device

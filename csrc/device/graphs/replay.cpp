#include "device/graphs/replay.h"

#include <c10/core/DeviceGuard.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "device/bridge/bridge.h"
#include "device/graphs/capture.h"
#include "device/memory/allocator.h"
#include "ops/support/formats.h"

namespace npu_emu::device {
namespace {

thread_local bool is_replaying = false;

}  // namespace

Replay::Replay(const std::shared_ptr<const Recording>& recording)
    : Replay(recording, recording->draws.for_replay()) {}

Replay::Replay(std::shared_ptr<const Recording> recording, PrivateDraws draws)
    : recording_(std::move(recording)), draws_(std::move(draws)) {
  for (const Place& place : recording_->places) memory_.push_back(place.kept);
}

bool Replay::is_running() {
  return is_replaying;
}

bool Replay::must_wait() const {
  const auto& steps = recording_->steps;
  return next_ < steps.size() && steps[next_].is_wait() && !steps[next_].awaited->is_set();
}

bool Replay::advance() {
  const auto guard = below_autograd();
  const auto restore =
      c10::make_scope_exit([outer = std::exchange(PrivateDraws::current(), &draws_),
                            was_replaying = std::exchange(is_replaying, true)] {
        PrivateDraws::current() = outer;
        is_replaying = was_replaying;
      });
  return run_steps();
}

bool Replay::run_steps() {
  std::shared_ptr<const Recording> update;
  for (; next_ < recording_->steps.size(); ++next_) {
    const Step& step = recording_->steps[next_];
    if (step.is_wait()) {
      if (Capture* capture = Capture::current()) {
        capture->add_wait(step.awaited);
      } else if (must_wait()) {
        return false;
      }
    } else if (step.starts_group()) {
      update = step.group->update();
      if (update) Replay(update, {}).run_steps();  // with the group's random numbers
    } else if (!step.group || !update) {
      run(step);
    }
    for (const size_t position : step.used) {
      const Place& place = recording_->places[position];
      if (place.last_step == next_) memory_[position] = place.kept;
    }
  }
  return true;
}

Tensor Replay::with_memory(const Tensor& tensor) {
  if (!tensor.is_privateuseone()) return tensor;
  const size_t position = recording_->place_of(tensor);
  if (!memory_[position]) {
    const Place& place = recording_->places[position];
    const c10::DeviceGuard on_its_card(tensor.device());
    memory_[position] = new_storage(place.bytes);
    Mark::of(view_of(memory_[position], tensor))->format = place.format;
  }
  return view_of(memory_[position], tensor);
}

void Replay::run(const Step& step) {
  Stack stack = step.arguments;
  for (IValue& argument : stack)
    replace_tensors(argument, [&](const Tensor& one) { return with_memory(one); });
  step.action(stack);
  auto stand_in = step.results.begin();
  for (const IValue& result : stack) {
    for_each_tensor(result, [&](const Tensor& tensor) {
      if (stand_in != step.results.end()) store(*stand_in++, tensor);
    });
  }
}

void Replay::store(const Tensor& stand_in, const Tensor& result) {
  if (!stand_in.defined() || result._is_zerotensor()) return;
  TORCH_CHECK(result.sizes() == stand_in.sizes(), "a replayed call gives shape ", result.sizes(),
              ", but gave ", stand_in.sizes(), " in the capture. A graph's shapes must be fixed");
  const size_t position = recording_->place_of(stand_in);
  const Place& place = recording_->places[position];
  const bool can_be_the_place = result.storage().unique() &&
                                result.storage().nbytes() >= place.bytes &&
                                result.strides() == stand_in.strides() &&
                                result.storage_offset() == stand_in.storage_offset();
  if (!memory_[position] && can_be_the_place) {
    memory_[position] = result.storage();
    Mark::of(result)->format = place.format;
  }
  const Tensor target = with_memory(stand_in);
  if (target.is_alias_of(result)) return;
  const Unjudged part;
  target.copy_(result);
}

bool Replay::is_among(std::vector<size_t> Step::* places, const c10::Storage& storage) const {
  const auto is_it = [&](size_t position) {
    return memory_[position] && memory_[position].is_alias_of(storage);
  };
  const auto& steps = recording_->steps;
  return std::any_of(steps.begin() + static_cast<ptrdiff_t>(next_), steps.end(),
                     [&](const Step& step) {
                       const auto update = step.starts_group() ? step.group->update() : nullptr;
                       return std::any_of((step.*places).begin(), (step.*places).end(), is_it) ||
                              (update && Replay(update, {}).is_among(places, storage));
                     });
}

}  // namespace npu_emu::device

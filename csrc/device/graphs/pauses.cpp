#include "device/graphs/pauses.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "device/graphs/capture.h"
#include "device/graphs/replay.h"
#include "device/runtime/cards.h"
#include "device/runtime/streams.h"
#include "judge/warnings.h"

namespace npu_emu::device {
namespace {

struct Paused {
  c10::Stream stream;
  Replay replay;
  bool is_running = false;     // then only the thread that runs it may look at the replay
  bool was_overtaken = false;  // a later call on its stream changed what it has yet to read
};
using Queue = std::list<Paused>;  // in the order of launch

// The mutex is never held while a step runs or a finding is made, since those may need Python.
struct Pauses {
  std::mutex mutex;
  Queue all;
  std::atomic<bool> has_any{false};
};

Pauses& pauses() {
  static auto& instance = *new Pauses;  // tensors outlive static objects
  return instance;
}

template <typename Predicate>
bool any_paused(const Predicate& holds) {
  if (!is_any_paused()) return false;
  const std::lock_guard lock(pauses().mutex);
  return std::any_of(pauses().all.begin(), pauses().all.end(), holds);
}

// Returns the removed replays, so that the caller destroys them after the mutex is unlocked.
template <typename Predicate>
Queue take_out(const Predicate& holds) {
  Queue taken;
  const std::lock_guard lock(pauses().mutex);
  for (auto one = pauses().all.begin(); one != pauses().all.end();) {
    const auto here = one++;
    if (holds(*here)) taken.splice(taken.end(), pauses().all, here);
  }
  pauses().has_any = !pauses().all.empty();
  return taken;
}

Paused* claim_one_that_can_go_on() {
  const std::lock_guard lock(pauses().mutex);
  Queue& all = pauses().all;
  for (auto one = all.begin(); one != all.end(); ++one) {
    const auto is_ahead = [&](const Paused& earlier) { return earlier.stream == one->stream; };
    if (one->is_running || one->replay.must_wait() || std::any_of(all.begin(), one, is_ahead))
      continue;
    one->is_running = true;
    return &*one;
  }
  return nullptr;
}

// A replay may itself set the event that an earlier one waits for. A replay that raises is dropped.
void advance_all() {
  while (Paused* claimed = claim_one_that_can_go_on()) {
    bool is_over = true;
    const auto release = c10::make_scope_exit([&] {
      take_out([&](Paused& one) {
        if (&one == claimed) one.is_running = false;
        return &one == claimed && is_over;
      });
    });
    is_over = claimed->replay.advance();
  }
}

void note_overtaking() {
  const std::string message =
      "A call changed an input of a paused replay, on the replay's own stream. A card would run "
      "that call after the replay, which is not emulated.";
  ActiveRecorders().record({Kind::kNotEmulated, "NPUGraph.replay",
                            Reason::plain(message, "Change the input before replay().")});
  warn_once(message);
}

bool needs_paused_result(const Recording& recording) {
  return any_paused([&](const Paused& one) {
    return !one.is_running &&
           std::any_of(recording.places.begin(), recording.places.end(), [&](const Place& place) {
             return place.kept && one.replay.will_write(place.kept);
           });
  });
}

}  // namespace

void launch(c10::Stream stream, const std::shared_ptr<const Recording>& recording) {
  const bool starts_now = Capture::current() != nullptr || !is_paused(stream);
  if (starts_now && Capture::current() == nullptr && needs_paused_result(*recording))
    raise_cannot_queue("NPUGraph.replay");
  Replay replay(recording);
  if (!starts_now || !replay.advance()) {
    const std::lock_guard lock(pauses().mutex);
    pauses().all.push_back({stream, std::move(replay)});
    pauses().has_any = true;
  }
  if (is_any_paused() && Capture::current() == nullptr) advance_all();
}

void resume_paused(c10::Stream by) {
  // A program that does everything on one stream means its calls to run in their order.
  if (any_paused(
          [&](Paused& one) { return std::exchange(one.was_overtaken, false) && one.stream != by; }))
    note_overtaking();
  advance_all();
}

bool forget_paused(const Recording& recording) {
  const auto is_of_it = [&](const Paused& one) {
    return !one.is_running && &one.replay.recording() == &recording;
  };
  if (!is_any_paused() || take_out(is_of_it).empty()) return false;
  if (Capture::current() == nullptr) advance_all();
  return true;
}

bool is_any_paused() {
  return pauses().has_any.load(std::memory_order_relaxed) && !Replay::is_running();
}

bool is_paused(c10::Stream stream) {
  return any_paused([&](const Paused& one) { return one.stream == stream; });
}

bool is_paused(c10::DeviceIndex card) {
  return any_paused([&](const Paused& one) { return one.stream.device_index() == card; });
}

void refuse_hang(std::string_view op) {
  raise_on_every_product(op,
                         Reason::plain(c10::str(op,
                                                " would hang a card: the host waits for a stream "
                                                "that is paused at an ExternalEvent."),
                                       "Record the event first, from another stream."));
}

void raise_cannot_queue(std::string_view op) {
  raise_not_emulated(op,
                     c10::str(op,
                              " must come after a replay that is paused at an ExternalEvent. "
                              "Queueing a call behind that is not emulated."),
                     "Record the event first.");
}

void check_against_paused(std::string_view op, bool makes_host_wait, c10::ArrayRef<Tensor> used,
                          c10::ArrayRef<Tensor> written) {
  const auto any_of = [](c10::ArrayRef<Tensor> tensors, const auto& holds) {
    return std::any_of(tensors.begin(), tensors.end(), holds);
  };
  const auto is_ahead = [&](const Paused& one) {
    return one.stream == current_stream(one.stream.device_index()) &&
           any_of(used,
                  [&](const Tensor& tensor) { return tensor.device() == one.stream.device(); });
  };
  const bool needs_result = any_paused([&](const Paused& one) {
    return !one.is_running && any_of(used, [&](const Tensor& tensor) {
      return one.replay.will_write(tensor.storage());
    });
  });
  if (makes_host_wait && (needs_result || any_paused(is_ahead))) refuse_hang(op);
  if (Capture::current() != nullptr) return;  // the call is only recorded
  if (needs_result) raise_cannot_queue(op);
  const std::lock_guard lock(pauses().mutex);
  for (Paused& one : pauses().all) {
    one.was_overtaken |=
        !one.is_running && is_ahead(one) && any_of(written, [&](const Tensor& tensor) {
          return one.replay.will_use(tensor.storage());
        });
  }
}

}  // namespace npu_emu::device

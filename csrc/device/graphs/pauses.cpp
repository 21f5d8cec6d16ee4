#include "device/graphs/pauses.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <list>
#include <mutex>

#include "device/graphs/capture.h"
#include "device/graphs/replay.h"
#include "device/runtime/cards.h"
#include "judge/warnings.h"

namespace npu_emu::device {
namespace {

struct Paused {
  c10::Stream stream;
  Replay replay;
  bool was_overtaken = false;  // a later call on its stream changed what it has yet to read
};

struct Pauses {
  std::recursive_mutex mutex;
  std::list<Paused> all;  // in the order of their launch
  std::atomic<bool> has_any{false};
};

Pauses& pauses() {
  static auto& instance = *new Pauses;  // tensors outlive static objects
  return instance;
}

void note_overtaking() {
  const std::string message =
      "A call changed an input of a paused replay, on the replay's own stream. A card would run "
      "that call after the replay, which is not emulated.";
  ActiveRecorders().record({Kind::kNotEmulated, "NPUGraph.replay",
                            Reason::plain(message, "Change the input before replay().")});
  warn_once(message);
}

// Tells whether any replay moved on. One that raises is over.
bool advance_each(Pauses& state) {
  bool has_moved = false;
  for (auto one = state.all.begin(); one != state.all.end();) {
    const bool is_first = std::none_of(state.all.begin(), one, [&](const Paused& earlier) {
      return earlier.stream == one->stream;
    });
    std::list<Paused> running;
    running.splice(running.end(), state.all, one++);
    Replay& replay = running.front().replay;
    const size_t before = replay.steps_done();
    const bool has_ended = is_first && replay.advance();
    has_moved |= has_ended || replay.steps_done() != before;
    if (!has_ended) state.all.splice(one, running);
  }
  return has_moved;
}

// A replay may itself set the event that an earlier one waits for.
void advance_all(Pauses& state) {
  const auto note = c10::make_scope_exit([&] { state.has_any = !state.all.empty(); });
  while (advance_each(state)) {
  }
}

}  // namespace

void launch(c10::Stream stream, std::shared_ptr<const Recording> recording) {
  Replay replay(std::move(recording));
  const bool has_ended = (Capture::current() != nullptr || !is_paused(stream)) && replay.advance();
  if (Capture::current() != nullptr || (has_ended && !is_any_paused())) return;
  const std::lock_guard lock(pauses().mutex);
  if (!has_ended) pauses().all.push_back({stream, std::move(replay)});
  advance_all(pauses());
}

void resume_paused(c10::Stream by) {
  const std::lock_guard lock(pauses().mutex);
  for (Paused& one : pauses().all) {
    // A program that does everything on one stream means its calls to run in their order.
    if (std::exchange(one.was_overtaken, false) && one.stream != by) note_overtaking();
  }
  advance_all(pauses());
}

void forget_paused(const Recording& recording) {
  if (!is_any_paused()) return;
  const std::lock_guard lock(pauses().mutex);
  pauses().all.remove_if([&](const Paused& one) { return &one.replay.recording() == &recording; });
  pauses().has_any = !pauses().all.empty();
}

bool is_any_paused() {
  return pauses().has_any.load(std::memory_order_relaxed) && !Replay::is_running();
}

bool is_paused(c10::Stream stream) {
  if (!is_any_paused()) return false;
  const std::lock_guard lock(pauses().mutex);
  return std::any_of(pauses().all.begin(), pauses().all.end(),
                     [&](const Paused& one) { return one.stream == stream; });
}

bool is_paused(c10::DeviceIndex card) {
  if (!is_any_paused()) return false;
  const std::lock_guard lock(pauses().mutex);
  return std::any_of(pauses().all.begin(), pauses().all.end(),
                     [&](const Paused& one) { return one.stream.device_index() == card; });
}

void refuse_hang(std::string_view op) {
  raise_everywhere(op, Reason::plain(c10::str(op,
                                              " would hang a card: the host waits for a stream "
                                              "that is paused at an ExternalEvent."),
                                     "Record the event first, from another stream."));
}

void check_against_paused(std::string_view op, bool makes_host_wait, c10::ArrayRef<Tensor> used,
                          c10::ArrayRef<Tensor> written) {
  const std::lock_guard lock(pauses().mutex);
  for (Paused& one : pauses().all) {
    const bool is_behind = one.stream == current_stream(one.stream.device_index()) &&
                           std::any_of(used.begin(), used.end(), [&](const Tensor& tensor) {
                             return tensor.device() == one.stream.device();
                           });
    const bool needs_result = std::any_of(used.begin(), used.end(), [&](const Tensor& tensor) {
      return one.replay.will_write(tensor.storage());
    });
    if (makes_host_wait && (is_behind || needs_result)) refuse_hang(op);
    if (Capture::current() != nullptr) continue;  // the call is only recorded
    if (needs_result) {
      raise_not_emulated(op,
                         c10::str(op,
                                  " uses a result of a replay that is paused at an ExternalEvent. "
                                  "Queueing a call behind it is not emulated."),
                         "Record the event first.");
    }
    one.was_overtaken |=
        is_behind && std::any_of(written.begin(), written.end(), [&](const Tensor& tensor) {
          return one.replay.will_use(tensor.storage());
        });
  }
}

}  // namespace npu_emu::device

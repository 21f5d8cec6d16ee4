// The replays that wait for an ExternalEvent. On a card, each holds up its stream.
#pragma once

#include <c10/core/Stream.h>

#include "device/graphs/recording.h"

namespace npu_emu::device {

// Runs the recording as far as it can go, after whatever waits on the stream already.
void launch(c10::Stream stream, const std::shared_ptr<const Recording>& recording);

// Call this when the stream `by` has set an event.
void resume_paused(c10::Stream by);

// Drops the paused replays of the recording, and returns whether there were any.
bool forget_paused(const Recording& recording);

// These are false inside a replay, whose own calls wait for nothing.
bool is_any_paused();
bool is_paused(c10::Stream stream);
bool is_paused(c10::DeviceIndex card);

// Raises, since the host would wait forever.
[[noreturn]] void refuse_hang(std::string_view op);

// Raises for a call that a card would run after a paused replay.
[[noreturn]] void raise_cannot_queue(std::string_view op);

// For a call that the program makes while a replay is paused.
void check_against_paused(std::string_view op, bool makes_host_wait, c10::ArrayRef<Tensor> used,
                          c10::ArrayRef<Tensor> written);

}  // namespace npu_emu::device

// The cards' streams and events. Work is done when a call returns, unless a replay is paused.
#pragma once

#include <c10/core/Stream.h>

namespace npu_emu::device {

// torch asks one object, its device guard, for streams, events and the current card.
void register_streams();

// This thread's stream on a card. -1 means the current card.
C10_EXPORT c10::Stream current_stream(int card);

}  // namespace npu_emu::device

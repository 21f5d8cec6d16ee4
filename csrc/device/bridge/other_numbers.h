// Tells the report where a card computes something else than torch does elsewhere.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

void note_other_numbers(const Boxed& call, Products products, const char* difference,
                        const char* way_out);

// The products whose gelu, or its backward, uses tanh though the call asks for the exact formula.
Products taking_tanh_unasked(const Boxed& call);

// What notes the differences of this operator family, or null.
using NumbersNote = void (*)(const Boxed& call);
NumbersNote numbers_note_of(std::string_view family);

}  // namespace npu_emu::device

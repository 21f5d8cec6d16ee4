// Tells the report where a card computes something else than torch does elsewhere.
#pragma once

#include "device/bridge/boxed.h"

namespace npu_emu::device {

void note_other_numbers(const Boxed& call, Products products, const char* difference,
                        const char* way_out);

bool uses_matrix_unit(std::string_view family);

// For a call of such a family. Only the program's own float32 counts, not what a recipe widens.
void note_rounded_operands(const Boxed& call);

}  // namespace npu_emu::device

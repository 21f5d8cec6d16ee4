// Facts about ATen's operators that the table of dtypes does not hold.
#pragma once

#include "rules/aten.h"

namespace npu_emu {

// Whether the device runs this operator on the host.
C10_EXPORT bool falls_back(const AtenName& name);

// Whether the device has a kernel of its own for this composite, though it may have no row.
C10_EXPORT bool is_judged_whole(const AtenName& name);

// Whether the operator only moves or selects data. Any other operator computes, which some products
// cannot do in bfloat16, whatever its row says.
bool only_moves_data(const AtenName& name);

// Whether the operator only copies, which any card does for any dtype.
C10_EXPORT bool needs_no_rule(const AtenName& name);

}  // namespace npu_emu

// What hccl refuses on each product, whatever the other ranks do.
#pragma once

#include "device/hccl/collective.h"

namespace npu_emu::device::hccl {

void judge(const Collective& collective, int ranks);

}  // namespace npu_emu::device::hccl

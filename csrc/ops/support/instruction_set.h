#pragma once

#include <c10/macros/Export.h>

#include "kernels/job.h"

namespace npu_emu {

// The build of the kernels that runs. It follows torch's choice, so ATEN_CPU_CAPABILITY sets it.
C10_EXPORT kernels::Isa instruction_set();

inline bool runs_avx512() {
  return kernels::kBuilds.at(instruction_set()).capability == "AVX512";
}

}  // namespace npu_emu

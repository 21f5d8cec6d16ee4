#pragma once

#include <c10/macros/Export.h>

#include <string>

namespace npu_emu {

// From now on, adds this process's calls to the first two int64s of a file that others share: those
// judged, and those that had no rule. The file is mapped, so the counts outlive a crash.
C10_EXPORT void count_into(const std::string& path);

}  // namespace npu_emu

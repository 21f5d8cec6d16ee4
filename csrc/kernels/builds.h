// The one list of the kernels' builds. builds.py reads it for setup.py, the tests and the linter.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace npu_emu::kernels {

struct Build {
  std::string_view name;
  std::string_view capability;  // torch's name for it
  std::string_view flags;
};

// The linker keeps the first copy of an inline function. Wider builds come later, so that no
// narrower caller gets theirs.
inline constexpr std::array kBuilds{
    Build{"portable", "DEFAULT", "-O2"},
#ifdef __x86_64__
    Build{"AVX2", "AVX2", "-O3 -mavx2 -mfma -mf16c"},
    Build{"AVX512", "AVX512", "-O3 -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c"},
#endif
};

// A position in kBuilds.
using Isa = size_t;

constexpr Isa isa_for(std::string_view capability) {
  for (Isa isa = 1; isa < kBuilds.size(); ++isa) {
    if (kBuilds.at(isa).capability == capability) return isa;
  }
  return 0;
}

}  // namespace npu_emu::kernels

#include "ops/support/launch.h"

#include <ATen/Parallel.h>
#include <ATen/Version.h>

#include <algorithm>

namespace npu_emu {

kernels::Isa instruction_set() {
  static const kernels::Isa isa = kernels::isa_for(at::get_cpu_capability());
  return isa;
}

void parallel_ranges(int64_t size, Split split, c10::function_ref<void(kernels::Range)> body) {
  const int64_t pieces = kernels::divide_rounding_up(size, split.alignment);
  at::parallel_for(0, pieces, split.grain / split.alignment, [&](int64_t first, int64_t last) {
    body({first * split.alignment, std::min(size, last * split.alignment)});
  });
}

}  // namespace npu_emu

#include "kernels/translate.h"

#include <algorithm>

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {

template <Isa>
void Translate::run(Range bytes) const {
  for_each_block(bytes, [job = *this](Block block) {
    for (int64_t done = 0; done < block.size; done += Bytes::size()) {
      const auto count = static_cast<int>(std::min<int64_t>(Bytes::size(), block.size - done));
      const Bytes indices = Bytes::loadu(job.source + block.start + done, count);
      look_up(job.table, indices).store(job.target + block.start + done, count);
    }
  });
}

template void Translate::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

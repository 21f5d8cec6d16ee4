#include "kernels/translate.h"

#include "kernels/simd/blocks.h"

namespace npu_emu::kernels {

template <Isa>
[[gnu::flatten]] void Translate::run(Range bytes) const {
  const Translate job = *this;
  const auto translate = [&](int64_t start, int count) {
    look_up(job.table, Bytes::loadu(job.source + start, count)).store(job.target + start, count);
  };
  int64_t start = bytes.begin;
  for (; start + Bytes::size() <= bytes.end; start += Bytes::size())
    translate(start, Bytes::size());
  if (start < bytes.end) translate(start, static_cast<int>(bytes.end - start));
}

template void Translate::run<kThisIsa>(Range) const;

}  // namespace npu_emu::kernels

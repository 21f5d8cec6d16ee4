// Note [Jobs]
// A kernel is a plain struct of pointers and numbers, called a job, with one member:
//
//   template <Isa> void run(Range range) const;
//
// Its .cpp file is compiled once per instruction set, and instantiates `run` for that one. Any
// partition of the work into ranges gives the same bits, so kernels need no notion of threads.
#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>

#include "kernels/builds.h"

namespace npu_emu::kernels {

// Ranges over elements start on a multiple of this, so that no two share a word of a packed mask.
inline constexpr int64_t kRangeAlignment = 128;

struct Range {
  int64_t begin;
  int64_t end;
};

// Contiguous elements of a type that is known at run time.
struct Source {
  const void* data;
  c10::ScalarType type;
};

struct Target {
  void* data;
  c10::ScalarType type;
};

template <typename Job, Isa Candidate = 0>
void run_in_build(Isa isa, const Job& job, Range range) {
  if constexpr (Candidate + 1 < kBuilds.size()) {
    if (isa != Candidate) return run_in_build<Job, Candidate + 1>(isa, job, range);
  }
  job.template run<Candidate>(range);
}

constexpr int64_t divide_rounding_up(int64_t size, int64_t step) {
  return size / step + (size % step != 0 ? 1 : 0);
}

}  // namespace npu_emu::kernels

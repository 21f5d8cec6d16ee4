#pragma once

#include "kernels/job.h"

namespace npu_emu::kernels {

// From contiguous [batch, rows, columns] bytes to [batch, columns, rows]. See Note [Jobs].
struct Transpose {
  const int8_t* source;
  int8_t* target;
  int64_t rows;
  int64_t columns;

  // The range counts rows through all the batches.
  template <Isa>
  void run(Range all_rows) const;
};

}  // namespace npu_emu::kernels

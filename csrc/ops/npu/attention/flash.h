// torch's flash attention, for the sequences that it can express. Of each row it knows only the log
// of the sum, and not the largest score, which the forward of training must return.
#pragma once

#include "ops/npu/attention/softmax.h"

namespace npu_emu::attention {

// As `attend`, but it returns the logs, [N, Sq, 1]. Where flash will not do, it writes nothing.
OptionalTensor try_flash(const Sequence& sequence, const Tensor& out);

// As `differentiate`. Where flash will not do, it writes nothing and returns false.
bool try_flash_gradient(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                        const Tensor& incoming, const Gradients& gradients);

}  // namespace npu_emu::attention

// torch's flash attention, for the sequences that it can express. It gives only each row's
// log-sum-exp. The forward pass of training cannot use it, since that must return each row's
// largest score.
#pragma once

#include "ops/npu/attention/softmax.h"

namespace npu_emu::attention {

// Like `attend`, but returns each row's log-sum-exp, [N, Sq, 1]. If flash cannot be used, it writes
// nothing and returns nullopt.
OptionalTensor try_flash(const Sequence& sequence, const Tensor& out);

// Like `differentiate`. If flash cannot be used, it writes nothing and returns false.
bool try_flash_gradient(const Sequence& sequence, const Statistics& statistics, const Tensor& out,
                        const Tensor& incoming, const Gradients& gradients);

}  // namespace npu_emu::attention

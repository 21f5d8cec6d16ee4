"""Typed twins of the dropout operators."""

import torch
from torch import Tensor


def dropout_do_mask(
    self: Tensor, mask: Tensor, prob: float, *, out: Tensor | None = None
) -> Tensor:
    """Scale the elements whose mask bit is set by ``1 / (1 - prob)``, and zero the others.

    As in aclnnDropoutDoMask, ``1 - prob`` is first rounded to the dtype of ``self``.

    Args:
        self: A floating-point tensor of rank 0 to 8 that is not empty.
        mask: One bit per element, as :func:`pack_mask` makes it.
        prob: The probability of a drop. 0 gives a copy and 1 gives zeros, whatever the mask.
        out: Where to write. It may be ``self``, or have another floating-point dtype.

    Raises:
        RuntimeError: The current product refuses the call.
    """
    if out is None:
        return torch.ops.npu_emu.dropout_do_mask.default(self, mask, prob)
    return torch.ops.npu_emu.dropout_do_mask.out(self, mask, prob, out=out)

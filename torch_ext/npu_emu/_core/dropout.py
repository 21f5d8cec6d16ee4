"""Dropout, and the typed Python functions of the operators behind it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .native import _C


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


def dropout_gen_mask(shape: Sequence[int], prob: float, seed: int, offset: int = 0) -> Tensor:
    """Return a packed mask whose bits are set with probability ``1 - prob``.

    It is a pure function of its arguments: Philox4x32-10, keyed by ``seed``. Each ``offset`` gives
    another stream. Both are 64-bit integers, signed or unsigned.
    """
    return torch.ops.npu_emu.dropout_gen_mask.default(shape, prob, _signed(seed), _signed(offset))


def _signed(value: int) -> int:
    return value - 2**64 if 2**63 <= value < 2**64 else value


def dropout(x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """``torch.nn.functional.dropout`` as the device runs it: generate a mask, then apply it.

    ``torch.manual_seed`` reproduces it, and backward keeps one bit per element. ``x`` itself is
    returned, on every product, if ``p`` is 0, ``training`` is false or ``x`` is empty.
    """
    if p == 0 or not training or (not torch.compiler.is_compiling() and x.numel() == 0):
        check_probability(p)
        return x
    dropped = torch.ops.npu_emu._dropout.default(x, p)
    return x.copy_(dropped) if inplace else dropped


def check_probability(p: float) -> None:
    """Check ``p`` where no operator does. Not while compiling, when ``p`` may be symbolic."""
    if not torch.compiler.is_compiling():
        _C.check_probability(p)

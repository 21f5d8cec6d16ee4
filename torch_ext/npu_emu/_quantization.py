"""Typed twins of the quantization operators."""

import torch
from torch import Tensor

from ._dtypes import plain_integer


def quantize(
    x: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    dtype: torch.dtype = torch.int8,
    axis: int = 1,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """Return ``saturate(round(x / scale + zero_point))``, as aclnnQuantize defines it.

    Each step is one float32 operation. Ties round to even, and NaN gives 0.

    Args:
        x: A floating-point tensor of rank 1 to 8.
        scales: 1-D. One scale for the whole tensor, or one for each index of ``axis``.
        zero_points: As long as ``scales``.
        dtype: ``int8``, ``uint8`` or ``int32``.
        axis: The axis of the channels. It is ignored if there is one scale.
        out: Where to write, with the shape of ``x`` and the given ``dtype``.

    Raises:
        RuntimeError: The current product refuses the call.
    """
    dtype = plain_integer(dtype)
    if out is None:
        return torch.ops.npu_emu.quantize.default(x, scales, zero_points, dtype, axis)
    return torch.ops.npu_emu.quantize.out(x, scales, zero_points, dtype, axis, out=out)


def quantize_per_channel(
    x: Tensor, scales: Tensor, zero_points: Tensor | None, axis: int, dtype: torch.dtype
) -> Tensor:
    """:func:`quantize` with the argument order of ``torch.quantize_per_channel``.

    It also takes the float64 scales and int64 zero points that torch's observers produce. The
    result is a plain integer tensor.
    """
    return torch.ops.npu_emu.quantize_per_channel.default(
        x, scales, zero_points, axis, plain_integer(dtype)
    )

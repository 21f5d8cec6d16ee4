"""The typed Python functions of the quantization operators."""

import torch
from torch import Tensor

from .dtypes import schema_number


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
    code = schema_number(dtype)
    if out is None:
        return torch.ops.npu_emu.quantize.default(x, scales, zero_points, code, axis)
    return torch.ops.npu_emu.quantize.out(x, scales, zero_points, code, axis, out=out)


def quantize_per_channel(
    x: Tensor, scales: Tensor, zero_points: Tensor | None, axis: int, dtype: torch.dtype
) -> Tensor:
    """:func:`quantize` with the argument order of ``torch.quantize_per_channel``.

    It also takes the float64 scales and int64 zero points that torch's observers produce. The
    result is a plain integer tensor.
    """
    return torch.ops.npu_emu.quantize_per_channel.default(
        x, scales, zero_points, axis, schema_number(dtype)
    )


def dequantize(
    q: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    axis: int = 1,
    dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Return ``(q - zero_point) * scale``, computed in float32 and rounded to ``dtype``.

    The parameters are as in :func:`quantize`. It runs on every product.
    """
    return torch.ops.npu_emu.dequantize.default(q, scales, zero_points, axis, dtype)


def fake_quantize(
    x: Tensor,
    scales: Tensor,
    zero_points: Tensor | None = None,
    dtype: torch.dtype = torch.int8,
    axis: int = 1,
) -> Tensor:
    """:func:`quantize` then :func:`dequantize` back to the dtype of ``x``, in one pass.

    The gradient passes straight through where the code was neither saturated nor NaN, and is 0
    elsewhere. The scales get none, so they must not require one.
    """
    return torch.ops.npu_emu.fake_quantize.default(
        x, scales, zero_points, schema_number(dtype), axis
    )

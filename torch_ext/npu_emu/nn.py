"""Modules for training with the device's arithmetic. Neither has parameters or buffers."""

import torch
from torch import Tensor

from ._core.dropout import check_probability, dropout
from ._core.dtypes import plain_integer
from ._core.quantization import fake_quantize, quantize

__all__ = ["Dropout", "FakeQuantize"]

# The code of a channel's peak. float32 rounds the highest int32 up, which would saturate.
_PEAK_CODES = {torch.int8: 127, torch.int32: 2**30}


class Dropout(torch.nn.Module):
    """:func:`npu_emu.dropout` as a module, to stand in for ``torch.nn.Dropout``."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        check_probability(p)
        self.p = p
        self.inplace = inplace

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class FakeQuantize(torch.nn.Module):
    """Symmetric fake quantization, with scales taken from the input's own peaks.

    Register it on a weight with ``torch.nn.utils.parametrize.register_parametrization``.

    Args:
        axis: The axis of the channels, or ``None`` for one scale.
        dtype: ``int8`` or ``int32``. Symmetric codes need a sign.
    """

    def __init__(self, axis: int | None = 0, dtype: torch.dtype = torch.int8) -> None:
        super().__init__()
        self.axis = axis
        self.dtype = plain_integer(dtype)
        if self.dtype not in _PEAK_CODES:
            raise ValueError(
                f"dtype is {dtype}, but symmetric codes need torch.int8 or torch.int32"
            )

    def forward(self, x: Tensor) -> Tensor:
        return fake_quantize(x, self._scales(x), None, self.dtype, self.axis or 0)

    def export(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Return the codes and scales to deploy, which dequantize to exactly ``self(weight)``.

        For a parametrized layer, pass ``layer.parametrizations.weight.original``.
        """
        scales = self._scales(weight)
        return quantize(weight, scales, None, self.dtype, self.axis or 0), scales

    def _scales(self, x: Tensor) -> Tensor:
        """In the dtype of ``x``, the one that every product takes, and never 0 or subnormal."""
        if not x.is_floating_point():
            raise TypeError(f"x must be a floating-point tensor, not {x.dtype}")
        code, limits = _PEAK_CODES[self.dtype], torch.finfo(x.dtype)
        scales = torch.ops.npu_emu._channel_peaks.default(x, self.axis) / code
        # Near the largest value, rounding a scale could make its codes overflow. This one is exact.
        scales = scales.masked_fill(
            scales > limits.max / (code + 1), limits.max / ((code + 1) // 2)
        )
        return scales.clamp_min(limits.tiny).to(x.dtype)

    def extra_repr(self) -> str:
        return f"axis={self.axis}, dtype={self.dtype}"

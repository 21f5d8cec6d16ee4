"""Android NNAPI's per-channel quantization. No Atlas product restricts it."""

from collections.abc import Sequence

import torch
from torch import Tensor

__all__ = ["SymmPerChannelQuantParams"]


class SymmPerChannelQuantParams:
    """An immutable mirror of ``ANeuralNetworksSymmPerChannelQuantParams``.

    Args:
        channel_dim: The axis of the channels. It may not be negative.
        scales: One number greater than zero for each channel.

    Raises:
        ValueError: The arguments, or later a tensor, break NNAPI's rules.
    """

    __slots__ = ("_channel_dim", "_scales")

    def __init__(self, channel_dim: int, scales: Sequence[float] | Tensor) -> None:
        if not isinstance(scales, Tensor):
            scales = torch.tensor(scales, dtype=torch.float32)
        self._channel_dim = channel_dim
        self._scales: Tensor = torch.ops.npu_emu._nnapi_checked_scales.default(scales, channel_dim)

    @classmethod
    def from_weights(cls, w: Tensor, channel_dim: int) -> "SymmPerChannelQuantParams":
        """Choose scales as TFLite's converter does: ``max(max|w|, 5e-7) / 127`` per channel."""
        return cls(channel_dim, torch.ops.npu_emu._nnapi_scales_of_weights.default(w, channel_dim))

    @property
    def channel_dim(self) -> int:
        return self._channel_dim

    @property
    def scales(self) -> Tensor:
        """A float32 copy."""
        return self._scales.clone()

    @property
    def scale_count(self) -> int:
        return self._scales.size(0)

    def quantize(self, w: Tensor) -> Tensor:
        """Return int8 codes from -127 to 127. Ties round away from zero, and NaN gives 0."""
        return torch.ops.npu_emu._nnapi_quantize.default(w, self._scales, self._channel_dim)

    def dequantize(self, q: Tensor) -> Tensor:
        """Return int8 codes times their scales, in float32."""
        return torch.ops.npu_emu._nnapi_dequantize.default(q, self._scales, self._channel_dim)

    def _values(self) -> tuple[int, tuple[float, ...]]:
        return self._channel_dim, tuple(self._scales.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SymmPerChannelQuantParams) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def __repr__(self) -> str:
        return f"SymmPerChannelQuantParams({self._channel_dim}, {self._scales})"

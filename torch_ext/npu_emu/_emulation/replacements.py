"""What stands in for torch's functions, under their argument names."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._core.dropout import check_probability, dropout
from .._core.fill import fill_
from .._core.quantization import quantize_per_channel
from .._torch.modes import is_transforming_gradients
from .._torch.quantized import per_channel_tensor

EMULATED = "F.dropout, torch.dropout, nn.Dropout, Tensor.fill_ and torch.quantize_per_channel"


def _functional_dropout(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    check_probability(p)  # as torch does, before any device sees it
    return dropout(input, p, training, inplace)


def _dropout(input: Tensor, p: float, train: bool) -> Tensor:
    return dropout(input, p, train)


def _dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    return dropout(input, p, train, inplace=True)


def _fill_(input: Tensor, value: Tensor | complex) -> Tensor:
    return fill_(input, value)


def _quantize_per_channel(
    input: Tensor, scales: Tensor, zero_points: Tensor, axis: int, dtype: torch.dtype
) -> Tensor:
    codes = quantize_per_channel(input, scales, zero_points, axis, dtype)
    return per_channel_tensor(codes, scales, zero_points, axis)


DROPOUTS: dict[Any, Callable[..., Tensor]] = {
    torch.nn.functional.dropout: _functional_dropout,
    torch.dropout: _dropout,
    torch.dropout_: _dropout_,
}
REPLACEMENTS: dict[Any, Callable[..., Tensor]] = {
    **DROPOUTS,
    Tensor.fill_: _fill_,
    torch.fill_: _fill_,
    torch.quantize_per_channel: _quantize_per_channel,
}


def _can_take(value: Any, fills: bool) -> bool:
    if not isinstance(value, Tensor):
        return not isinstance(value, torch.fx.Proxy)
    if hasattr(value, "__tensor_flatten__"):  # it wraps other tensors
        placements = getattr(value, "placements", None)
        return fills and placements is not None and not any(p.is_partial() for p in placements)
    is_dense = value.layout == torch.strided and not (value.is_nested or value.is_quantized)
    return is_dense and value.device.type in ("cpu", "meta")


def can_replace(func: Any, arguments: list[Any]) -> bool:
    """What our operators cannot take goes to torch's, unchecked."""
    fills = REPLACEMENTS[func] is _fill_
    if torch.jit.is_tracing() or is_transforming_gradients():  # type: ignore[attr-defined]
        return False
    return all(_can_take(value, fills) for value in arguments)

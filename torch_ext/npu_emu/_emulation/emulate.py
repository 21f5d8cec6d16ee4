"""Sends torch's own dropout, fill and per-channel quantizer through our operators."""

from collections.abc import Callable, Iterator
from contextlib import _GeneratorContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._core import products
from .._core.dropout import dropout
from .._core.fill import fill_
from .._core.native import _C
from .._core.quantization import quantize_per_channel
from .._torch.modes import call_past_modes, may_run_python
from .._torch.quantized import per_channel_tensor

EMULATED = "F.dropout, torch.dropout, nn.Dropout, Tensor.fill_ and torch.quantize_per_channel"


# Each replacement has the argument names of the function that it replaces.


def _functional_dropout(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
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


_REPLACEMENTS: dict[Any, Callable[..., Tensor]] = {
    torch.nn.functional.dropout: _functional_dropout,
    torch.dropout: _dropout,
    torch.dropout_: _dropout_,
    Tensor.fill_: _fill_,
    torch.fill_: _fill_,
    torch.quantize_per_channel: _quantize_per_channel,
}
_BACKWARD_PASSES = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)


class _Emulation(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _REPLACEMENTS:
            return _REPLACEMENTS[func](*args, **kwargs)
        if func in _BACKWARD_PASSES or (not torch.compiler.is_compiling() and may_run_python(func)):
            # torch suspends a mode while it handles a call, but these run more of the program.
            # Backward reruns checkpointed blocks, which must draw the masks of their forward.
            with self:
                return call_past_modes(func, args, kwargs)
        return func(*args, **kwargs)


def emulate(product: str | None = None) -> _GeneratorContextManager[None]:
    """Run unchanged torch code as a product would, by default the current one.

    On this thread, ``F.dropout``, ``torch.dropout``, ``nn.Dropout``, ``Tensor.fill_`` and
    ``torch.quantize_per_channel`` get the device's arithmetic and refusals. Everything else runs
    natively and unchecked, and so does dropout inside attention. Call ``backward`` inside the
    block if the model uses checkpointing.
    """
    return _emulating(None if product is None else _C.canonical_name(product))


@contextmanager
def _emulating(product: str | None) -> Iterator[None]:
    with products.product(product) if product else nullcontext(), _Emulation():
        yield

"""dropout and fake_quantize."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import npu_emu

from .core import DROPOUT_POWERS
from .method import Case, Work
from .peers import copy, inductor


def native_dropout(x: Tensor) -> Tensor:
    return torch.nn.functional.dropout(x, 0.5)


def is_half_dropped(x: Tensor, y: Tensor) -> Tensor:
    kept = y != 0
    return (y == 2 * x * kept).all() & ((kept.float().mean() - 0.5).abs() < 0.01)


def dropout() -> Iterator[Case]:
    for power in DROPOUT_POWERS:
        x = torch.rand(2**power) + 1
        peers: dict[str, Work] = {
            "native": partial(native_dropout, x),
            "Inductor": inductor(native_dropout, x),
        }
        yield Case(
            f"dropout 2^{power} float32",
            partial(npu_emu.dropout, x, 0.5),
            torch.tensor(True),
            peers,
            outcome=partial(is_half_dropped, x),
        )


def composed_fake_quantize(x: Tensor, scales: Tensor, zero_points: Tensor) -> Tensor:
    """With the straight-through gradient."""
    scales, zero_points = scales[:, None], zero_points[:, None]
    rounded = (x.detach() / scales + zero_points).round()
    codes = rounded.clamp(-128, 127)
    return (codes - zero_points) * scales + (x - x.detach()) * (codes == rounded)


def fake_quantize() -> Iterator[Case]:
    x, incoming = torch.randn(2048, 2048, requires_grad=True), torch.randn(2048, 2048)
    # With powers of two the native operator gives the same bits, so it can check ours.
    scales, zero_points = 2.0 ** -torch.randint(4, 8, (2048,)), torch.zeros(2048).int()

    def both_ways(function: Callable[..., Tensor], *options: Any) -> tuple[Tensor, ...]:
        y = function(x, scales, zero_points, *options)
        return y, *torch.autograd.grad(y, x, incoming)

    native = partial(both_ways, torch.fake_quantize_per_channel_affine, 0, -128, 127)
    yield Case(
        "fake_quantize 2048×2048, forward and backward",
        partial(both_ways, npu_emu.fake_quantize, torch.int8, 0),
        native(),
        {"native": native, "Inductor": partial(both_ways, torch.compile(composed_fake_quantize))},
        {"copy": copy(4 * x.nbytes)},
    )

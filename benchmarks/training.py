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


def dropout() -> Iterator[Case]:
    for power in DROPOUT_POWERS:
        x = torch.rand(2**power) + 1
        peers: dict[str, Work] = {
            "native": partial(native_dropout, x),
            "Inductor": inductor(native_dropout, x),
        }
        with torch.random.fork_rng():  # the check then draws the same mask
            kept = npu_emu.dropout(x) != 0
        yield Case(
            f"dropout 2^{power} float32",
            partial(npu_emu.dropout, x, 0.5),
            2 * x * kept,
            peers,
            targets={"native": 10, "Inductor": 6},
        )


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
        {"native": native},
        {"copy": copy(4 * x.nbytes)},
        {"native": 8},
    )

"""Ascend 950's quantizers to floats of 8 and 4 bits."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

import npu_emu
from npu_emu import torch_npu

from .core import LARGE
from .method import Case
from .peers import copy, eager_and_inductor, label

E4M3 = torch.float8_e4m3fn
on_950 = npu_emu.product("950")


def composed_float8(x: Tensor, scales: Tensor) -> Tensor:
    return (x / scales).clamp_(-448, 448).to(E4M3)


def composed_mx(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.float().unflatten(1, (-1, 32))
    exponents = (blocks.abs().amax(-1, keepdim=True).view(torch.int32) >> 23).sub_(8).clamp_min_(0)
    factors = ((254 - exponents) << 23).view(torch.float32)
    codes = (blocks * factors).clamp_(-448, 448).to(E4M3)
    return codes.flatten(1), exponents.to(torch.uint8).view(len(x), -1, 2)


def _case(name: str, x: Tensor, ours: Any, composed: Any, *arguments: Tensor) -> Case:
    return Case(
        f"{name} {'×'.join(map(str, x.shape))} {label(x.dtype)}",
        on_950(ours),
        composed(x, *arguments),
        eager_and_inductor(composed, x, *arguments),
        {"copy": copy(x.nbytes + x.numel())},
    )


def narrow_floats() -> Iterator[Case]:
    for shape in (512, 1024), LARGE:
        for dtype in torch.float32, torch.bfloat16:
            x, scales = torch.randn(shape).to(dtype), torch.rand(shape[0]) / 20 + 0.01
            to_float8 = partial(npu_emu.quantize, x, scales, None, E4M3, 0)
            to_mx = partial(torch_npu.npu_dynamic_mx_quant, x, dst_type=E4M3)
            yield _case("quantize to float8", x, to_float8, composed_float8, scales[:, None])
            yield _case("MXFP8", x, to_mx, composed_mx)

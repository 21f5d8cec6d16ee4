"""The fused operators that training uses."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from npu_emu import torch_npu

from .method import Case
from .peers import copy, eager_and_inductor

SIZE, TOKENS, HEADS, HEAD_SIZE = 4096, 8192, 2, 64


def rms_norm(x: Tensor, gamma: Tensor) -> Tensor:
    v = x.float()
    return (v * (v.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * gamma.float()).to(x.dtype)


def add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor) -> tuple[Tensor, Tensor]:
    total = x1.float() + x2.float()
    return rms_norm(total, gamma).to(x1.dtype), total.to(x1.dtype)


def swiglu(x: Tensor) -> Tensor:
    gate, up = x.float().chunk(2, -1)
    return (functional.silu(gate) * up).to(x.dtype)


def rotary_mul(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    v = x.float()
    a, b = v.chunk(2, -1)
    return (v * cos.float() + torch.cat((-b, a), -1) * sin.float()).to(x.dtype)


def layer(
    name: str, ours: Callable[..., Any], composed: Callable[..., Any], *inputs: Tensor
) -> Case:
    expected = composed(*inputs)
    results = tree_leaves(expected)
    tolerance = 2 * torch.finfo(torch.bfloat16).eps * results[0].abs().max().item()
    return Case(
        f"{name} {SIZE}×{SIZE} bfloat16",
        partial(ours, *inputs),
        expected,
        eager_and_inductor(composed, *inputs),
        {"copy": copy(sum(tensor.nbytes for tensor in (*inputs, *results)))},
        tolerance=tolerance,
        our_tolerance=tolerance,
    )


def fused_layers() -> Iterator[Case]:
    x, gamma = torch.randn(SIZE, SIZE).bfloat16(), torch.randn(SIZE).bfloat16()
    yield layer("npu_rms_norm", lambda *xs: torch_npu.npu_rms_norm(*xs)[0], rms_norm, x, gamma)
    added = x, torch.randn_like(x), gamma
    yield layer(
        "npu_add_rms_norm", lambda *xs: torch_npu.npu_add_rms_norm(*xs)[::2], add_rms_norm, *added
    )
    yield layer("npu_swiglu", torch_npu.npu_swiglu, swiglu, x)
    heads, tables = x.view(1, -1, SIZE, 128), torch.randn(2, 1, 1, SIZE, 128).bfloat16()
    yield layer("npu_rotary_mul", torch_npu.npu_rotary_mul, rotary_mul, heads, *tables)


def fused_attention() -> Iterator[Case]:
    q, k, v = (torch.randn(1, TOKENS, HEADS, HEAD_SIZE, requires_grad=True) for _ in range(3))
    incoming, compressed = torch.randn_like(q), torch.ones(2048, 2048, dtype=torch.bool).triu(1)

    def ours() -> Tensor:
        return torch_npu.npu_fusion_attention(
            q, k, v, HEADS, "BSND", atten_mask=compressed, scale=HEAD_SIZE**-0.5, sparse_mode=3
        )[0]

    def native() -> Tensor:
        query, key, value = (x.transpose(1, 2) for x in (q, k, v))
        out = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        return out.transpose(1, 2)

    def both_ways(forward: Callable[[], Tensor]) -> tuple[Tensor, ...]:
        out = forward()
        return out, *torch.autograd.grad(out, (q, k, v), incoming)

    expected = both_ways(native)
    yield Case(
        f"causal npu_fusion_attention, {TOKENS} tokens, float32, forward and backward",
        partial(both_ways, ours),
        expected,
        {"native": partial(both_ways, native)},
        our_tolerance=2e-5 * min(result.abs().max().item() for result in expected),
    )

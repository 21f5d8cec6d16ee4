"""The operators of a W8A8 layer."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from npu_emu import torch_npu

from .core import LARGE, beside_float32_quantize
from .method import Case
from .peers import eager_and_inductor


def composed_dynamic_quant(x: Tensor) -> tuple[Tensor, Tensor]:
    peaks = x.abs().amax(dim=-1, keepdim=True).float()
    factors = torch.full_like(peaks, 127) / peaks
    return (x * factors).round_().to(torch.int8), peaks.squeeze(-1) * (1 / 127)


def dynamic_quant() -> Iterator[Case]:
    x = torch.randn(LARGE).half()
    yield beside_float32_quantize(
        "npu_dynamic_quant 4096×4096 float16",
        partial(torch_npu.npu_dynamic_quant, x),
        composed_dynamic_quant(x),
        eager_and_inductor(composed_dynamic_quant, x),
    )


def quant_matmul() -> Iterator[Case]:
    stored = torch.randint(-128, 128, LARGE, dtype=torch.int8)
    scale, floats = torch.rand(LARGE[1]) / 1000, stored.float()
    for rows, target in (1, 2.5), (512, 1.0):
        x = torch.randint(-128, 128, (rows, LARGE[0]), dtype=torch.int8)
        per_token = torch.rand(rows)
        for layout, weight, peer in (
            ("row-major", stored, floats),
            ("transposed", stored.t(), floats.t()),
        ):
            yield Case(
                f"npu_quant_matmul M = {rows}, K = N = 4096, {layout}",
                partial(
                    torch_npu.npu_quant_matmul,
                    x,
                    weight,
                    scale,
                    pertoken_scale=per_token,
                    output_dtype=torch.float16,
                ),
                ((x.double() @ weight.double()).float() * scale * per_token[:, None]).half(),
                {"float32 matmul": partial(torch.mm, x.float(), peer)},
                targets={"float32 matmul": target},
            )

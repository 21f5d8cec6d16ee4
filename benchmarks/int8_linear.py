"""The operators of a W8A8 layer."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor

from npu_emu import torch_npu

from .core import LARGE, beside_float32_quantize
from .method import Case, Work
from .peers import eager_and_inductor, onnx_runtime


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


def shapes() -> Iterator[tuple[str, int, Tensor]]:
    """A description, the rows, and the weight."""
    stored = torch.randint(-128, 128, LARGE, dtype=torch.int8)
    for rows in 1, 16, 512:
        for layout, weight in ("row-major", stored), ("transposed", stored.t()):
            yield f"M = {rows}, K = N = 4096, {layout}", rows, weight


def rescaled(product: Work, scale: Tensor, per_token: Tensor) -> Tensor:
    return (product() * scale).mul_(per_token[:, None]).half()


def packed_product(x: Tensor, weight: Tensor) -> dict[str, Work]:
    """ONNX Runtime's int32 matmul, unless it saturates, as it does without VNNI."""
    unsigned, zero_point = (x.int() + 128).byte(), torch.tensor(128, dtype=torch.uint8)
    work = onnx_runtime("MatMulInteger", unsigned, [weight.contiguous(), zero_point], torch.int32)
    is_exact = torch.from_numpy(work()[0]).double().equal(x.double() @ weight.double())
    return {"packed ONNX Runtime": work} if is_exact else {}


def quant_matmul() -> Iterator[Case]:
    for name, rows, weight in shapes():
        x = torch.randint(-128, 128, (rows, LARGE[0]), dtype=torch.int8)
        scale, per_token = torch.rand(LARGE[1]) / 1000, torch.rand(rows)
        options: dict[str, Any] = {"pertoken_scale": per_token, "output_dtype": torch.float16}
        products: dict[str, Work] = {
            "_int_mm": partial(torch._int_mm, x, weight),
            "float32 matmul": partial(torch.mm, x.float(), weight.float()),
        }
        yield Case(
            f"npu_quant_matmul {name}",
            partial(torch_npu.npu_quant_matmul, x, weight, scale, **options),
            rescaled((x.double() @ weight.double()).float, scale, per_token),
            {peer: partial(rescaled, work, scale, per_token) for peer, work in products.items()},
            {"bare _int_mm": products["_int_mm"], **packed_product(x, weight)},
        )
    x1, x2 = torch.randint(-128, 128, (2, 2000, 4, 16), dtype=torch.int8)
    x2 = x2.mT.contiguous()
    yield Case(
        "npu_quant_matmul, 2,000 batches of 4×16×4",
        partial(torch_npu.npu_quant_matmul, x1, x2, torch.ones(1), output_dtype=torch.int32),
        x1.double() @ x2.double(),
        {"int32 bmm": partial(torch.bmm, x1.int(), x2.int())},
    )


def weight_only_matmul() -> Iterator[Case]:
    for name, rows, weight in shapes():
        x = torch.randn(rows, LARGE[0]).bfloat16()
        scale = (torch.rand(LARGE[1]) / 1000).bfloat16()
        floats = (weight * scale).float()
        expected = x.double() @ floats.double()
        rounding = float(expected.abs().max()) * torch.finfo(x.dtype).eps
        yield Case(
            f"npu_weight_quant_batchmatmul {name}",
            partial(torch_npu.npu_weight_quant_batchmatmul, x, weight, scale),
            expected,
            {
                "float32 matmul": partial(torch.mm, x.float(), floats),
                "_weight_int8pack_mm": partial(
                    torch._weight_int8pack_mm, x, weight.t().contiguous(), scale
                ),
            },
            tolerance=2 * rounding,
            our_tolerance=rounding / 2,
        )
    yield from int4_weight_only_matmul()


def int4_weight_only_matmul() -> Iterator[Case]:
    codes = torch.randint(-8, 8, LARGE, dtype=torch.int32)
    packed = torch_npu.npu_convert_weight_to_int4pack(codes)
    x, scale = torch.randn(1, LARGE[0]).bfloat16(), (torch.rand(LARGE[1]) / 100).bfloat16()
    product = partial(torch_npu.npu_weight_quant_batchmatmul, x, antiquant_scale=scale)
    for layout, weight, values in (
        ("row-major", packed, codes),
        ("transposed", packed.t(), codes.t()),
    ):
        floats = (values * scale).float()
        expected = x.double() @ floats.double()
        rounding = float(expected.abs().max()) * torch.finfo(x.dtype).eps
        yield Case(
            f"npu_weight_quant_batchmatmul M = 1, K = N = 4096, int4, {layout}",
            partial(product, weight),
            expected,
            {"float32 matmul": partial(torch.mm, x.float(), floats)},
            {"the same in int8": partial(product, values.to(torch.int8))},
            tolerance=rounding,
            our_tolerance=rounding / 2,
        )

"""quantize, dropout_do_mask and fill_."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

import npu_emu

from .method import Case, Work
from .peers import copy, eager_and_inductor, label, onnx_runtime

LARGE = (4096, 4096)
DROPOUT_POWERS = (19, 22, 24)


def composed_quantize(x: Tensor, scales: Tensor, zero_points: Tensor) -> Tensor:
    rounded = (x / scales).add_(zero_points).round_().clamp_(-128, 127)
    return rounded.to(torch.int8, memory_format=torch.contiguous_format)


def native_quantize(x: Tensor, scales: Tensor, zero_points: Tensor, axis: int) -> Tensor:
    return torch.quantize_per_channel(
        x.float().contiguous(), scales, zero_points, axis, torch.qint8
    )


def quantize_case(x: Tensor, axis: int, note: str = "") -> Case:
    scales = torch.rand(x.size(axis)) / 20 + 0.01
    zero_points = torch.randint(-9, 9, scales.shape, dtype=torch.int8)
    shape = [size if dim == axis else 1 for dim, size in enumerate(x.shape)]
    broadcast = x, scales.view(shape), zero_points.float().view(shape)
    peers: dict[str, Work] = {
        "native": partial(native_quantize, x, scales.double(), zero_points.long(), axis),
        **eager_and_inductor(composed_quantize, *broadcast),
    }
    if x.dtype != torch.bfloat16:  # ONNX Runtime has no CPU kernel for it
        constants = [scales.to(x.dtype), zero_points]
        peers["ONNX Runtime"] = onnx_runtime("QuantizeLinear", x, constants, torch.int8, axis=axis)
    return Case(
        f"quantize {'×'.join(map(str, x.shape))} {label(x.dtype)}, axis {axis}{note}",
        partial(npu_emu.quantize, x, scales, zero_points, torch.int8, axis),
        composed_quantize(*broadcast),
        peers,
        tolerance=1,
    )


def large_quantize() -> Iterator[Case]:
    for shape in (512, 1024), LARGE:
        for dtype in torch.float32, torch.float16, torch.bfloat16:
            for axis in 0, 1:
                x = torch.randn(shape).to(dtype)
                case = quantize_case(x, axis)
                if shape == LARGE:
                    case.yardsticks["copy"] = copy(x.nbytes + x.numel())
                yield case


def float32_quantize(rows: int = LARGE[0]) -> Work:
    """The yardstick of other quantizers and layouts."""
    return partial(npu_emu.quantize, torch.randn(rows, LARGE[1]), torch.ones(rows), axis=0)


def beside_float32_quantize(
    name: str, ours: Work, expected: object, peers: dict[str, Work], tolerance: float = 1
) -> Case:
    """For a 4096×4096 quantizer."""
    return Case(name, ours, expected, peers, {"float32 quantize": float32_quantize()}, tolerance)


def other_quantize() -> Iterator[Case]:
    for shape in (256, 512, 7, 7), (2**21, 3):
        x = torch.randn(shape)
        case = quantize_case(x, 1)
        case.yardsticks["as many in rows of 4096"] = float32_quantize(x.numel() // LARGE[1])
        yield case
    images = torch.randn(32, 256, 28, 28).to(memory_format=torch.channels_last)
    yield quantize_case(images, 1, ", channels_last")
    yield quantize_case(torch.randn(LARGE).t(), 0, ", transposed")
    yield quantize_case(torch.randn(3, 2**22), 0)
    yield quantize_case(torch.randn(8, 64), 1)


def composed_dropout(x: Tensor, keep: Tensor) -> Tensor:
    return torch.where(keep, x * 2, 0)


def dropout_do_mask() -> Iterator[Case]:
    for power in DROPOUT_POWERS:
        x, keep = torch.randn(2**power), torch.rand(2**power) < 0.5
        yield Case(
            f"dropout_do_mask 2^{power} float32",
            partial(npu_emu.dropout_do_mask, x, npu_emu.pack_mask(keep), 0.5),
            composed_dropout(x, keep),
            {
                "native": partial(torch.ops.aten.native_dropout_backward.default, x, keep, 2.0),
                **eager_and_inductor(composed_dropout, x, keep),
            },
            {"copy": copy(2 * x.nbytes)},
        )


def fill() -> Iterator[Case]:
    for mebibytes in 2, 16, 64, 256:
        x = torch.zeros(mebibytes << 18)
        yield Case(
            f"fill_ {mebibytes} MiB float32",
            partial(npu_emu.fill_, x, 1.5),
            torch.full_like(x, 1.5),
            {"native": partial(x.fill_, 1.5)},
        )

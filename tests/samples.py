"""A valid call of every public operator, for the tests that treat them all alike."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from helpers import random_mask, random_scales, random_values, random_zero_points


@dataclass
class Sample:
    name: str
    arguments: Callable  # of (rows, columns); columns is a multiple of 8
    keywords: Callable = field(default=lambda rows, columns: {})
    differentiable: bool = False

    @property
    def op(self):
        packet, _, overload = self.name.partition(".")
        return getattr(getattr(torch.ops.npu_emu, packet), overload or "default")

    def make(self, rows=5, columns=24):
        """The same values every time."""
        torch.manual_seed(0)
        return self.arguments(rows, columns), self.keywords(rows, columns)


def matrix(rows, columns, dtype=torch.float32):
    return random_values((rows, columns), dtype)


def per_channel(rows, columns, dtype=torch.float32):
    return matrix(rows, columns, dtype), random_scales(columns), random_zero_points(columns)


def masked(rows, columns):
    return matrix(rows, columns), random_mask(rows * columns), 0.3


def out(dtype):
    return lambda rows, columns: {"out": matrix(rows, columns, dtype)}


def multiplied(rows, columns):
    return matrix(rows, columns), random_scales(columns), random_scales(columns), torch.int32, -1


def anti_quantized(rows, columns):
    return matrix(rows, columns, torch.int32), random_scales(8 * columns), None, torch.float16


def smoothed(rows, columns):
    return (
        matrix(rows, columns, torch.float16),
        random_scales(columns, torch.float16),
        torch.int8,
        True,
    )


def w8a8(rows, columns):
    x1, x2 = matrix(rows, columns, torch.int8), matrix(rows + 1, columns, torch.int8).t()
    return (
        x1,
        x2,
        random_scales(rows + 1),
        None,
        random_scales(rows),
        random_scales(rows + 1),
        torch.bfloat16,
    )


def w8a16(rows, columns):
    x, weight = matrix(rows, columns, torch.bfloat16), matrix(columns, rows + 1, torch.int8)
    return x, weight, random_scales(rows + 1, torch.bfloat16), None, random_scales(rows + 1), 0


SAMPLES = [
    Sample("quantize", per_channel),
    Sample("quantize.out", per_channel, out(torch.int8)),
    Sample("quantize_per_channel", lambda *size: (*per_channel(*size), 1, torch.uint8)),
    Sample("dropout_do_mask", masked, differentiable=True),
    Sample("dropout_do_mask.out", masked, out(torch.float16)),
    Sample("dropout_gen_mask", lambda *size: ([7, 50], 0.3, -(2**63) + 5, 2**40)),
    Sample("dequantize", lambda *size: per_channel(*size, torch.int8)),
    Sample("fake_quantize", per_channel, differentiable=True),
    Sample("_onert_quantize", lambda *size: (matrix(*size), 0.3, 4, torch.int16, "aarch64")),
    Sample(
        "_onert_requantize",
        lambda *size: (matrix(*size, torch.int8), 0.3, 4, 0.7, 9, torch.uint8, "aarch64"),
    ),
    Sample("_nnapi_quantize", lambda *size: (*per_channel(*size)[:2], 1)),
    Sample("_nnapi_dequantize", lambda *size: (*per_channel(*size, torch.int8)[:2], 1)),
    Sample("_npu_quantize", multiplied),
    Sample("_npu_anti_quant", anti_quantized),
    Sample("_npu_dynamic_quant", smoothed),
    Sample("_npu_trans_quant_param", lambda _, n: (random_scales(n), random_scales(n), 1)),
    Sample("_npu_quant_matmul", w8a8),
    Sample("_npu_weight_quant_batchmatmul", w8a16),
    Sample("_npu_format_cast", lambda *size: (matrix(*size), 29), differentiable=True),
    Sample("fill_.Tensor", lambda *size: (matrix(*size), torch.tensor([2.5]))),
    Sample("fill_.Scalar", lambda *size: (matrix(*size), 2.5)),
]

"""Every product, operator and dtype. The expectations are written out, not read from the table."""

import itertools

import pytest
import torch
from torch import bfloat16, float16, float32, int8, int32, uint8

import npu_emu
from helpers import accepts

FLOATS, CODES = {float32, float16, bfloat16}, {int8, uint8, int32}
FILLABLE = {float32, float16, torch.float64, torch.int16, torch.int64, torch.bool} | CODES
FILLABLE |= {torch.complex64, torch.complex128}
FLOAT8 = {torch.float8_e4m3fn, torch.float8_e5m2}
UNSIGNED = {torch.uint16, torch.uint32, torch.uint64}
CANDIDATES = sorted(FILLABLE | {bfloat16, torch.uint16, torch.float8_e5m2}, key=str)

A2 = {
    "quantize": {"x": FLOATS, "scales": FLOATS, "zero_points": CODES | {bfloat16}, "dtype": CODES},
    "dropout_do_mask": {"self": FLOATS, "mask": {uint8}, "out": FLOATS},
    "fill_": {"self": FILLABLE | UNSIGNED | {bfloat16}, "value": FILLABLE | {bfloat16}},
}
OF_950 = {"zero_points": CODES | {bfloat16, float32}, "dtype": CODES | FLOAT8}
EXPECTED = {
    "atlas_a2": A2,
    "atlas_a3": A2,
    "atlas_a5": A2 | {"quantize": A2["quantize"] | OF_950},
    "atlas_inference": {
        "quantize": {"x": {float16}, "scales": {float16}, "zero_points": CODES, "dtype": CODES},
        "fill_": {"self": FILLABLE, "value": FILLABLE},
    },
    "atlas_training": {
        "dropout_do_mask": {"self": {float32, float16}, "mask": {uint8}, "out": {float32, float16}},
        "fill_": {"self": FILLABLE, "value": FILLABLE},
    },
}

pytestmark = [
    pytest.mark.parametrize("product", npu_emu.PRODUCTS),
    pytest.mark.filterwarnings("ignore:Casting complex values to real"),
]


@pytest.fixture(params=["cpu", "meta"])
def of(request):
    """For each dtype a 16-element tensor, and None for None."""
    tensors = {dtype: torch.ones(16, dtype=dtype, device=request.param) for dtype in CANDIDATES}
    return tensors | {None: None}


def listed(product, op, *dtypes):
    arguments = EXPECTED[product].get(op)
    return arguments is not None and all(
        dtype is None or dtype in allowed
        for dtype, allowed in zip(dtypes, arguments.values(), strict=True)
    )


def test_supported_dtypes(product):
    for op, arguments in A2.items():
        for argument in arguments:
            expected = EXPECTED[product].get(op, {}).get(argument, set())
            assert npu_emu.supported_dtypes(op, argument, product) == expected
            with npu_emu.product(product):
                assert npu_emu.supported_dtypes(op, argument) == expected


def test_quantize(product, of):
    outputs = [*CODES, torch.float8_e5m2, float32]
    for x, scale, zero, dtype in itertools.product(CANDIDATES, CANDIDATES, of, outputs):
        mixed = bfloat16 in (scale, zero) and {x, scale, zero} - {None} != {bfloat16}
        expected = listed(product, "quantize", x, scale, zero, dtype) and not mixed
        assert accepts(product, npu_emu.quantize, of[x], of[scale], of[zero], dtype, 0) == expected


def test_quantize_per_channel(product, of):
    narrowed = {torch.float64: float32, torch.int64: int32}
    for x, scale, zero in itertools.product(CANDIDATES, repeat=3):
        parameters = of[narrowed.get(scale, scale)], of[int32 if zero == torch.int64 else zero]
        assert accepts(
            product, npu_emu.quantize_per_channel, of[x], of[scale], of[zero], 0, int8
        ) == accepts(product, npu_emu.quantize, of[x], *parameters, int8, 0)


def test_dropout_do_mask(product, of):
    for x, mask, out in itertools.product(CANDIDATES, CANDIDATES, of):
        accepted = accepts(product, npu_emu.dropout_do_mask, of[x], of[mask], 0.5, out=of[out])
        assert accepted == listed(product, "dropout_do_mask", x, mask, out)


def test_fill(product, of):
    for x, value in itertools.product(CANDIDATES, of):
        accepted = accepts(product, npu_emu.fill_, of[x], 1 if value is None else of[value][0])
        assert accepted == (listed(product, "fill_", x, value) and not (x in UNSIGNED and value))

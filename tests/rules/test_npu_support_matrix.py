"""Every dtype combination of the torch_npu functions, against rules that are written out here."""

import itertools

import pytest
import torch
from torch import bfloat16, float16, float32, int8, int32, int64, quint4x2, uint8

import npu_emu
from helpers import accepts
from npu_emu import torch_npu

TYPES = [float32, float16, bfloat16, int8, uint8, int32, int64]
OPTIONAL = [None, *TYPES]

pytestmark = pytest.mark.parametrize("product", npu_emu.PRODUCTS)


def ones(dtype, *shape):
    return dtype and torch.ones(shape, dtype=dtype)


def on(product, a2, inference):
    return {"atlas_inference": inference, "atlas_training": False}.get(product, a2)


def test_npu_quantize(product):
    narrower = {float32: on(product, a2=[float16, bfloat16], inference=[float16]) or []}
    for x, scale, zero, dtype in itertools.product(TYPES, TYPES, OPTIONAL, [*TYPES, quint4x2]):
        expected = (
            scale in (x, *narrower.get(x, ()))
            and zero in (None, scale)
            and on(
                product,
                a2=x in (float32, float16, bfloat16) and dtype in (int8, int32, quint4x2),
                inference=x in (float32, float16) and dtype == int8,
            )
        )
        arguments = ones(x, 8), ones(scale, 8), ones(zero, 8), dtype, -1, False
        assert accepts(product, torch_npu.npu_quantize, *arguments) == expected


def test_npu_anti_quant(product):
    for x, scale, offset, dst in itertools.product(TYPES, TYPES, OPTIONAL, OPTIONAL):
        expected = offset in (None, scale) and on(
            product,
            a2=x in (int8, int32)
            and scale in (float32, bfloat16)
            and dst in (None, float16, bfloat16),
            inference=(x, scale) == (int8, float32) and dst in (None, float16),
        )
        if (product, x, scale) == ("atlas_a5", uint8, float32):
            expected = offset in (None, scale) and dst in (None, float16, bfloat16)
        options = {"offset": ones(offset, 1), "dst_dtype": dst}
        assert (
            accepts(product, torch_npu.npu_anti_quant, ones(x, 8), ones(scale, 1), **options)
            == expected
        )


def test_npu_dynamic_quant(product):
    for x, smooth, dst in itertools.product(TYPES, OPTIONAL, [*OPTIONAL, quint4x2]):
        expected = on(
            product.replace("training", "inference"),
            a2=x in (float16, bfloat16) and smooth in (None, x) and dst in (None, int8, quint4x2),
            inference=x == float16 and smooth is None and dst in (None, int8),
        )
        options = {"smooth_scales": ones(smooth, 32), "dst_type": dst}
        assert accepts(product, torch_npu.npu_dynamic_quant, ones(x, 2, 32), **options) == expected


def test_npu_trans_quant_param(product):
    for scale, offset in itertools.product(TYPES, OPTIONAL):
        expected = scale == float32 and offset in (None, float32) and on(product, True, True)
        assert (
            accepts(product, torch_npu.npu_trans_quant_param, ones(scale, 2), ones(offset, 2))
            == expected
        )


def quant_matmul_is_legal(product, output, scale, per_token, bias, offset):
    if offset is not None and (output, offset) != (int8, float32):
        return False
    whole_bias = bias in (None, int32)
    if (product, output, scale, per_token) == ("atlas_a5", bfloat16, int64, None):
        return whole_bias
    if output in (int8, float16) and per_token is None:
        return scale in (int64, float32) and whole_bias and on(product, True, True)
    if output == float16:
        biases = on(product, a2=whole_bias or bias in (float16, float32), inference=whole_bias)
        return scale == per_token == float32 and biases
    if output == bfloat16:
        rest = per_token in (None, float32) and (whole_bias or bias in (bfloat16, float32))
    else:
        rest = output == int32 and per_token is None and whole_bias
    return scale in (float32, bfloat16) and on(product, rest, False)


def test_npu_quant_matmul(product):
    x, vector = ones(int8, 2, 2), {dtype: ones(dtype, 2) for dtype in OPTIONAL}
    for dtypes in itertools.product(TYPES, TYPES, OPTIONAL, OPTIONAL, [None, float32, float16]):
        output, scale, per_token, bias, offset = dtypes
        options = {
            "pertoken_scale": vector[per_token],
            "bias": vector[bias],
            "offset": vector[offset],
        }
        accepted = accepts(
            product, torch_npu.npu_quant_matmul, x, x, vector[scale], output_dtype=output, **options
        )
        assert accepted == quant_matmul_is_legal(product, *dtypes), dtypes


def test_npu_quant_matmul_operands(product):
    for left, right, output in itertools.product(TYPES, TYPES, [int8, float16, bfloat16, int32]):
        pair, is_float = {left, right}, output.is_floating_point
        if pair == {int8, int32}:
            expected = on(product, None, False)
        elif pair == {int32}:
            expected = on(product, is_float, False)
        else:
            expected = pair == {int8} and on(product, True, output in (int8, float16))
        operands = ones(left, 2, 1 if left == int32 else 8), ones(right, 8, 1), ones(float32, 1)
        assert (
            accepts(product, torch_npu.npu_quant_matmul, *operands, output_dtype=output) is expected
        )


def test_npu_weight_quant_batchmatmul(product):
    for x, w, scale, offset, bias in itertools.product(
        TYPES, [int8, int32, uint8], TYPES, OPTIONAL, OPTIONAL
    ):
        half = x == float16 and bias in (None, float16)
        brain = x == bfloat16 and bias in (None, float32)
        expected = (
            scale == x
            and offset in (None, x)
            and on(product, a2=w != uint8 and (half or brain), inference=w == int8 and half)
        )
        if scale == int64:
            expected = on(product, None, None)
        weight = ones(w, 2, 1 if w == int32 else 8)
        arguments = (
            ones(x, 2, 2),
            weight,
            ones(scale, 8),
            ones(offset, 8),
            None,
            None,
            ones(bias, 8),
        )
        assert accepts(product, torch_npu.npu_weight_quant_batchmatmul, *arguments) is expected


def test_the_rest(product):
    assert accepts(product, torch_npu.npu_format_cast, ones(bfloat16, 2), 29)
    assert accepts(product, torch_npu._npu_dropout, ones(float16, 2), 0.5) == (
        product != "atlas_inference"
    )
    for dtype in TYPES:
        assert accepts(product, torch_npu.npu_convert_weight_to_int4pack, ones(dtype, 2, 8)) == (
            dtype == int32 and on(product, True, False)
        )

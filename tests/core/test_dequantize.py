import pytest
import torch

import npu_emu
from helpers import (
    CHANNEL_LAYOUTS,
    CODES,
    FLOATS,
    INF,
    NAN,
    TAIL_LENGTHS,
    assert_same,
    random_scales,
    random_values,
    random_zero_points,
    refused,
    scrambled,
    shape_of_rank,
)
from reference import training as reference

pytestmark = pytest.mark.kernel


def agrees(*arguments):
    assert_same(npu_emu.dequantize(*arguments), reference.dequantize(*arguments))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("source", CODES)
def test_every_code_and_tail(source, dtype):
    scales = torch.tensor([1, 1 + 2**-8, 1 + 2**-11, -0.1, 1e-7, 600, 1e38, 1e-42, 0, INF, NAN])
    codes = torch.cat([torch.arange(256).to(source), random_values((256,), source)])
    agrees(codes.expand(len(scales), -1), scales, random_zero_points(len(scales)), 0, dtype)
    for length in TAIL_LENGTHS:
        agrees(codes[1 : length + 1], random_scales(length, dtype), None, 0, dtype)


@pytest.mark.parametrize(("shape", "axis"), CHANNEL_LAYOUTS)
def test_channel_layouts(shape, axis, threads):
    parameters = random_scales(shape[axis]), random_zero_points(shape[axis])
    agrees(random_values(shape, torch.int8), *parameters, axis)


@pytest.mark.parametrize("rank", range(1, 9))
def test_every_axis_with_scrambled_strides(rank):
    for axis in range(-rank, rank):
        q = scrambled(random_values(shape_of_rank(rank), torch.uint8), axis)
        agrees(q, random_scales(q.size(axis)), None, axis)


@pytest.mark.parametrize("product", npu_emu.PRODUCTS)
def test_runs_on_every_product(product):
    with npu_emu.product(product):
        agrees(torch.ones(2, 3, dtype=torch.int8), torch.ones(3), None, 1, torch.bfloat16)


def test_bad_arguments():
    q = torch.ones(2, 3, dtype=torch.int8)
    with refused("Tensor q not implemented for DT_FLOAT"):
        npu_emu.dequantize(q.float(), torch.ones(3))
    with refused("Tensor dtype not implemented for DT_DOUBLE"):
        npu_emu.dequantize(q, torch.ones(3), dtype=torch.float64)
    with refused("scales has length 2, expected 1 or 3"):
        npu_emu.dequantize(q, torch.ones(2))
    with refused(r"scales.detach\(\)"):
        npu_emu.dequantize(q, torch.ones(3, requires_grad=True))

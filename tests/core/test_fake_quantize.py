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
    every_pattern,
    random_scales,
    random_values,
    random_zero_points,
    refused,
    saved_bytes,
    scrambled,
    shape_of_rank,
    with_neighbours,
)
from reference import training as reference

pytestmark = pytest.mark.kernel


def agrees(x, *arguments):
    """Forward with and without a gradient, and backward."""
    expected = reference.fake_quantize(x, *arguments)
    assert_same(npu_emu.fake_quantize(x, *arguments), expected)
    leaf, incoming = x.detach().requires_grad_(), scrambled(random_values(x.shape, x.dtype))
    y = npu_emu.fake_quantize(leaf, *arguments)
    assert_same(y, expected)
    (gradient,) = torch.autograd.grad(y, leaf, incoming)
    assert_same(gradient, reference.fake_quantize_gradient(incoming, x, *arguments))


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("scale", [1, 0.1, -3, 0, INF])
@pytest.mark.parametrize("zero_point", [0, 7])
def test_every_pattern_tie_and_limit(source, dtype, scale, zero_point):
    if source == torch.float32:
        ties = torch.cat([torch.arange(-300, 300) + 0.5, torch.tensor([2.0**31, -(2.0**31)])])
        x = torch.cat([with_neighbours(ties * scale), torch.tensor([NAN, INF, -INF, -0.0])])
    else:
        x = every_pattern(source)
    agrees(x, torch.tensor([scale]).float(), torch.tensor([zero_point]).int(), dtype)


def test_every_tail_length():
    for length in 0, *TAIL_LENGTHS:
        agrees(random_values((3, length), torch.float32, 90), random_scales(length))


@pytest.mark.parametrize(("shape", "axis"), CHANNEL_LAYOUTS)
def test_channel_layouts(shape, axis, threads):
    parameters = random_scales(shape[axis]), random_zero_points(shape[axis])
    agrees(random_values(shape, torch.float32, 90), *parameters, torch.int8, axis)


@pytest.mark.parametrize("rank", range(1, 9))
def test_every_axis_with_scrambled_strides(rank):
    for axis in range(rank):
        x = scrambled(random_values(shape_of_rank(rank), torch.float16, 90), axis)
        agrees(x, random_scales(x.size(axis)), None, torch.int8, axis)


def test_backward_keeps_one_bit_per_element():
    x = torch.ones(64, 64, requires_grad=True)
    assert saved_bytes(lambda: npu_emu.fake_quantize(x, torch.ones(64))) == 64 * 64 // 8


def test_double_backward():
    x = torch.tensor([1.0, 500.0], requires_grad=True)
    cubed = npu_emu.fake_quantize(x, torch.ones(1)).pow(3).sum()
    (gradient,) = torch.autograd.grad(cubed, x, create_graph=True)
    assert torch.autograd.grad(gradient.sum(), x)[0].tolist() == [6, 0]


def test_scales_that_require_a_gradient():
    x, scales = torch.ones(2), torch.ones(1, requires_grad=True)
    with refused(r"scales.detach\(\)"):
        npu_emu.fake_quantize(x, scales)
    with torch.no_grad():
        assert_same(npu_emu.fake_quantize(x, scales), x)


def test_it_follows_the_rules_of_quantize():
    x = random_values((4, 5), torch.float16)
    with npu_emu.product("310p"):
        agrees(x, random_scales(5, torch.float16))
        with refused("aclnnQuantize.*Tensor scales not implemented for DT_FLOAT,"):
            npu_emu.fake_quantize(x, random_scales(5))
    with npu_emu.product("910"), refused("aclnnQuantize failed"):
        npu_emu.fake_quantize(x, random_scales(5))

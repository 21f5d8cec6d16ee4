import pickle

import pytest
import torch

from helpers import (
    CHANNEL_LAYOUTS,
    FLOATS,
    INF,
    NAN,
    assert_same,
    random_values,
    refused,
    scrambled,
    with_neighbours,
)
from npu_emu.nnapi import SymmPerChannelQuantParams as Params
from reference import mobile, training

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("shape", "dim"), CHANNEL_LAYOUTS)
def test_from_weights_and_back(dtype, shape, dim):
    w = scrambled(random_values(shape, dtype), dim)
    w.select(dim, 0).zero_()
    params = Params.from_weights(w, dim)
    assert (params.channel_dim, params.scale_count) == (dim, shape[dim])
    assert_same(params.scales, mobile.nnapi_scales(w, dim))
    assert_same(params.quantize(w), mobile.nnapi_quantize(w, params.scales, dim))
    q = random_values(shape, torch.int8)
    assert_same(params.dequantize(q), training.dequantize(q, params.scales, None, dim))


def test_at_and_beside_ties():
    scales = torch.tensor([1, 0.1, 3, 1 / 7])
    extremes = torch.tensor([NAN, INF, -INF, 0.49999997])
    ties = torch.arange(-130, 130) + 0.5
    w = torch.stack([torch.cat([extremes, with_neighbours(ties * scale)]) for scale in scales])
    codes = Params(0, scales).quantize(w)
    assert_same(codes, mobile.nnapi_quantize(w, scales, 0))
    assert codes[0, :4].tolist() == [0, 127, -127, 0]


def test_it_is_an_immutable_value():
    scales = torch.tensor([1.0, 2.0])
    params = Params(0, scales)
    scales.zero_()
    params.scales.zero_()
    for name in "channel_dim", "scales", "scale_count", "other":
        with pytest.raises(AttributeError):
            setattr(params, name, 1)
    assert {params, pickle.loads(pickle.dumps(params))} == {Params(0, [1, 2])}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        *((lambda s=s: Params(0, s), "scales") for s in ([], [1, 0], [-1], [NAN], [1e-50], [[1]])),
        (lambda: Params(-1, [1]), "channel_dim is -1"),
        (lambda: Params(1, [1]).quantize(torch.ones(1)), "channel_dim is 1"),
        (lambda: Params(0, [1]).quantize(torch.ones(2)), "scale_count is 1, expected 2"),
        (lambda: Params(0, [1]).dequantize(torch.ones(2).char()), "scale_count is 1, expected 2"),
        (lambda: Params(0, [1]).quantize(torch.ones(1).int()), "w is int32"),
        (lambda: Params(0, [1]).dequantize(torch.ones(1).byte()), "q is uint8"),
        (lambda: Params.from_weights(torch.ones(2, 2), -1), "channel_dim is -1"),
        (lambda: Params.from_weights(torch.ones(2, 0), 0), "w is empty"),
        (lambda: Params.from_weights(torch.tensor([NAN]), 0), "greater than zero"),
    ],
)
def test_violations(call, message):
    with refused(message, error=ValueError):
        call()

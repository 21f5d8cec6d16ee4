import itertools
import random

import litert
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import int8, int16, uint8

from helpers import (
    INF,
    NAN,
    TAIL_LENGTHS,
    assert_same,
    random_values,
    refused,
    scrambled,
    with_neighbours,
)
from npu_emu import onert
from reference import mobile as reference

pytestmark = pytest.mark.kernel
both_architectures = pytest.mark.parametrize("arch", ["x86", "aarch64"])
both_directions = pytest.mark.parametrize(("source", "dtype"), [(uint8, int8), (int8, uint8)])


def quantize_agrees(*arguments):
    assert_same(onert.quantize(*arguments), reference.onert_quantize(*arguments))


def requantize_agrees(*arguments):
    assert_same(onert.requantize(*arguments), reference.onert_requantize(*arguments))


def ties(scale):
    return with_neighbours((torch.arange(-300, 300) + 0.5) * scale)


def random_zero_point(chance, dtype):
    limits = torch.iinfo(dtype)
    return chance.choice([limits.min, limits.max, *chance.sample(range(limits.min, limits.max), 4)])


@pytest.mark.parametrize(
    ("x", "scale", "scalar", "neon"),
    [
        ([0.5, 1.5, 2.5, -0.5, -2.5, 0.49999997], 1, [1, 2, 3, -1, -3, 0], [0, 2, 2, 0, -2, 0]),
        (
            [0.25, 0.35, 0.45, 0.65, 0.85, 0.95, 1.05],
            0.1,
            [3, 4, 5, 6, 9, 10, 10],
            [2, 4, 4, 6, 8, 10, 10],
        ),
    ],
)
def test_quantize_worked_examples(x, scale, scalar, neon):
    padding = [0] * (8 - len(x))
    values = torch.tensor(x + padding + x)
    assert onert.quantize(values, scale, 0, int8).tolist() == scalar + padding + scalar
    assert onert.quantize(values, scale, 0, int8, "aarch64").tolist() == neon + padding + scalar


def test_requantize_worked_example():
    q = torch.tensor([*range(94, 107), 100, 100, 100, *range(94, 107)], dtype=uint8)
    scalar, neon = (
        [-2, -1, -1, -1, -1, 0, 0, 1, 1, 1, 1, 2, 2],
        [-1, -1, -1, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2],
    )
    assert onert.requantize(q, 1, 100, 4, 0, int8).tolist() == [*scalar, 0, 0, 0, *scalar]
    assert onert.requantize(q, 1, 100, 4, 0, int8, "aarch64").tolist() == [*neon, 0, 0, 0, *scalar]


@both_architectures
@pytest.mark.parametrize(("dtype", "zero_point"), [(uint8, 127), (int8, -3), (int16, 32700)])
@pytest.mark.parametrize("scale", [1, 0.1, 3, 1 / 7, 1e-42, 1e35])
def test_quantize_at_and_beside_ties(arch, dtype, zero_point, scale):
    extremes = torch.tensor([NAN, INF, -INF, 0, 3e9, -3e9, 2.0**23 + 1])
    quantize_agrees(torch.cat([extremes, ties(scale), extremes]), scale, zero_point, dtype, arch)


@both_architectures
def test_tails_strides_and_threads(arch, threads):
    for shape in (), (0,), (7, 3, 5), (200_013,), *((length,) for length in TAIL_LENGTHS):
        x = scrambled(random_values(shape, int8) / 2, len(shape))
        quantize_agrees(x, 1, 1, int8, arch)
        requantize_agrees(scrambled(random_values(shape, uint8)), 1, 200, 4, 0, int8, arch)


@both_architectures
@both_directions
def test_requantize_every_code_over_a_sweep(arch, source, dtype):
    chance, q = random.Random(0), torch.arange(256).to(source)
    for exponent, fraction in itertools.product(
        range(-36, 23), [1, 1.25, 1.5, 2 - 2**-23, None, None]
    ):
        out_scale = 1 if fraction else chance.uniform(1, 2)
        in_scale = 2.0**exponent * (fraction or chance.uniform(1, 2))
        for _ in range(4):
            zero_in, zero_out = random_zero_point(chance, source), random_zero_point(chance, dtype)
            requantize_agrees(q, in_scale, zero_in, out_scale, zero_out, dtype, arch)


@given(st.floats(allow_nan=False, allow_infinity=False) | st.floats(-4, 4))
def test_quantize_multiplier(real):
    assert onert.quantize_multiplier(real) == reference.quantize_multiplier(real)


def test_quantize_multiplier_at_its_edges():
    assert onert.quantize_multiplier(0) == onert.quantize_multiplier(2.0**-33) == (0, 0)
    assert onert.quantize_multiplier(2.0**-32) == (2**30, -31)
    assert onert.quantize_multiplier(1 - 2.0**-33) == (2**30, 1)
    assert onert.quantize_multiplier(0.5 + 2.0**-32) == (2**30 + 1, 0)
    with refused("real is inf", error=ValueError):
        onert.quantize_multiplier(INF)


@both_architectures
@pytest.mark.parametrize(("dtype", "zero_point"), [(uint8, 127), (int8, -3), (int16, 0)])
@pytest.mark.parametrize("scale", [1, 0.1, 3, 1 / 7])
def test_quantize_equals_litert(arch, dtype, zero_point, scale):
    theirs = litert.quantizer(ties(scale), None, (scale, zero_point), dtype, arch)
    assert_same(onert.quantize(ties(scale), scale, zero_point, dtype, arch), theirs())


@both_architectures
@both_directions
@pytest.mark.parametrize("ratio", [1 / 64, 0.1, 0.25, 0.37, 0.5, 0.75, 1, 1.5, 9.1])
def test_requantize_equals_litert(arch, source, dtype, ratio):
    q = torch.arange(256 + 11).to(source)
    theirs = litert.quantizer(q, (ratio, 100), (1, 60), dtype, arch)
    assert_same(onert.requantize(q, ratio, 100, 1, 60, dtype, arch), theirs())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(({"scale": scale}, "scale is") for scale in (0, -1, NAN, INF, 1e39, 1e-50)),
        ({"zero_point": 256}, "zero_point is 256, expected 0 to 255"),
        ({"dtype": torch.int32}, "dtype is int32"),
        ({"arch": "arm"}, "arch is 'arm'"),
        ({"x": torch.ones(1).half()}, "x is float16"),
    ],
)
def test_quantize_names_a_bad_argument(change, message):
    with refused(message, error=ValueError):
        onert.quantize(**{"x": torch.ones(1), "scale": 1, "zero_point": 0} | change)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"in_scale": 0}, "in_scale is 0"),
        ({"out_scale": NAN}, "out_scale is nan"),
        ({"in_scale": 2**23}, "in_scale / out_scale"),
        ({"in_zero_point": -1}, "in_zero_point is -1"),
        ({"out_zero_point": 128}, "out_zero_point is 128"),
        ({"dtype": uint8}, "dtype is uint8"),
        ({"q": torch.ones(1)}, "q is float32"),
    ],
)
def test_requantize_names_a_bad_argument(change, message):
    valid = {"in_scale": 1, "in_zero_point": 0, "out_scale": 1, "out_zero_point": 0, "dtype": int8}
    with refused(message, error=ValueError):
        onert.requantize(**{"q": torch.ones(1, dtype=uint8)} | valid | change)


@pytest.mark.parametrize("source", [torch.float32, uint8, int8, int16])
@pytest.mark.parametrize("dtype", [uint8, int8, int16, torch.float32])
def test_the_layer_takes_three_pairs(source, dtype):
    x = random_values((37,), source)
    layer = onert.QuantizeLayer(2, 3, dtype, input_scale=0.5, input_zero_point=9, arch="aarch64")
    if (source, dtype) == (torch.float32, uint8):
        assert_same(layer(x), reference.onert_quantize(x, 2, 3, dtype, "aarch64"))
    elif {source, dtype} == {uint8, int8}:
        assert_same(layer(x), reference.onert_requantize(x, 0.5, 9, 2, 3, dtype, "aarch64"))
    else:
        with refused(f"Unsupported data type: {source} to {dtype}"):
            layer(x)


def test_the_layer_validates_when_it_is_made():
    for options, message in [
        ({"arch": "arm"}, "arch"),
        ({"input_scale": 1}, "together"),
        ({"input_scale": 2**30, "input_zero_point": 0}, "input_scale.*overflows"),
        ({"input_scale": 1, "input_zero_point": 200}, "input_zero_point"),
    ]:
        with refused(message, error=ValueError):
            onert.QuantizeLayer(1, 0, uint8, **options)
    with refused("needs input_scale", error=ValueError):
        onert.QuantizeLayer(1, 0, uint8)(torch.ones(1, dtype=int8))

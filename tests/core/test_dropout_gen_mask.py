import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import npu_emu
from helpers import NAN, assert_same, refused
from reference import training as reference

pytestmark = pytest.mark.kernel


def agrees(*arguments):
    assert_same(npu_emu.dropout_gen_mask(*arguments), reference.dropout_gen_mask(*arguments))


def test_known_answer():
    words = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert reference.philox([0], 0, 0).tolist() == [words]
    assert npu_emu.unpack_mask(npu_emu.dropout_gen_mask([4], 0.3, 0), [4]).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("shape", [(), (0, 5), (1,), (128,), (129,), (11, 101), (300_007,)])
@pytest.mark.parametrize("prob", [0, 1e-12, 0.1, 0.5, 1 - 1e-12, 1])
def test_shapes_and_probabilities(shape, prob, threads):
    agrees(shape, prob, 0x1234_5678_9ABC_DEF0, 0x0FED_CBA9_8765_4321)


WORDS_64 = st.sampled_from([-(2**63), -1, 2**63 - 1, 2**64 - 1]) | st.integers(-(2**63), 2**64 - 1)


@given(st.floats(0, 1), WORDS_64, WORDS_64)
def test_arbitrary_seeds_and_offsets(prob, seed, offset):
    agrees([300], prob, seed, offset)


def test_a_keep_probability_at_and_beside_a_drawn_number():
    for drawn in reference.uniforms(range(32), 7, 0):
        for keep in np.nextafter(drawn, 0), drawn, np.nextafter(drawn, 1):
            agrees([128], 1 - float(keep), 7)


@pytest.mark.parametrize("prob", [0.01, 0.3, 0.5, 0.9])
def test_keep_rates_are_within_five_standard_errors(prob):
    def plausible(bits, rate):
        error = (rate * (1 - rate) / len(bits)) ** 0.5
        return ((bits.float().mean(dim=0) - rate).abs() < 5 * error).all()

    def draw(seed, offset):
        return npu_emu.unpack_mask(npu_emu.dropout_gen_mask([2**21], prob, seed, offset), [2**21])

    kept = draw(1, 0)
    assert plausible(kept, 1 - prob)
    assert plausible(kept.view(-1, 128), 1 - prob)
    for other in kept.roll(1), kept.roll(4), draw(2, 0), draw(1, 1):
        assert plausible(kept & other, (1 - prob) ** 2)


@pytest.mark.parametrize(
    ("shape", "prob", "message"),
    [
        ([4], 1.5, "161002.*prob is 1.5"),
        ([4], NAN, "161002.*prob is nan"),
        ([-2, -2], 0.5, "^dropout_gen_mask: .*no negative size"),
        ([2**32, 2**32], 0.5, "^dropout_gen_mask: .*at most"),
        ([2**63 - 1], 0.5, "^dropout_gen_mask: .*at most"),
    ],
)
def test_bad_arguments(shape, prob, message):
    with refused(message):
        npu_emu.dropout_gen_mask(shape, prob, 0)


@pytest.mark.parametrize("product", npu_emu.PRODUCTS)
def test_products(product):
    with npu_emu.product(product):
        if product == "atlas_inference":
            with refused("call aclnnDropoutGenMask failed.*atlas_a3, atlas_a5 and atlas_training"):
                torch.ops.npu_emu.dropout_gen_mask([4], 0.5, 0)
        else:
            agrees([4], 0.5, 0)

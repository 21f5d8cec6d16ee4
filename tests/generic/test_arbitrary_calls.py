"""A legal call gives the reference's result. Any other gives that or a clear error, as on Meta.

`make fuzz` is the long form.
"""

import os
import re

import pytest
import torch
from torch.utils._pytree import tree_map_only

import npu_emu
from helpers import assert_same, reseed
from opinfo import OPINFOS, every_op
from opinfo.chance import Chance

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex values")

CALLS_EACH = -(-int(os.environ.get("FUZZ_CALLS", "6000")) // sum(not i.costly for i in OPINFOS))
CLEAR = re.compile(
    r"(call \S+ failed|Interface \w+ is no longer).*"
    r"|.*(, expected|, should be|would silently| must| is empty| not emulated).*"
)


def outcome(info, call, seed):
    reseed(seed)
    try:
        return info.run(call)
    except (RuntimeError, ValueError, TypeError) as error:
        return str(error)


def on_meta(call):
    def stand_in(x):
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")

    call = tree_map_only(torch.Tensor, stand_in, call)
    return tree_map_only(torch.device, lambda _: torch.device("meta"), call)


def try_call(info, seed):
    """Whether it was meant to be legal."""
    reseed(seed)
    chance = Chance(seed)
    call = info.draw(chance)
    is_legal = chance.product in info.products and not chance.spoiled
    before = tree_map_only(torch.Tensor, torch.clone, call)
    with npu_emu.product(chance.product):
        vetted, results = outcome(info, on_meta(call), seed), outcome(info, call, seed)
        is_refused = isinstance(results, str)
        if is_refused:
            assert not is_legal, results
            assert CLEAR.fullmatch(results)
            assert vetted == results or info.checks_values
        else:
            reseed(seed)
            for result, meta, expected in zip(results, vetted, info.expect(before), strict=True):
                info.compare(result, expected)
                assert (meta.shape, meta.dtype) == (result.shape, result.dtype)
    for name, value in call.items():
        if isinstance(value, torch.Tensor) and (is_refused or name not in info.written):
            assert_same(value, before[name])
    return is_legal


@every_op(on_every_build=True)
def test_arbitrary_calls(info):
    legal, calls = 0, CALLS_EACH // (3 if info.costly else 1)
    for seed in range(calls):
        try:
            legal += try_call(info, seed)
        except Exception as error:
            raise AssertionError(f"the call with seed {seed} failed") from error
    assert legal > calls / 10

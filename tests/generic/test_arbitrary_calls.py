"""Any call gives the reference's result or a clear error, and Meta agrees on which.

`make fuzz` is the long form.
"""

import os
import re

import pytest
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import npu_emu
from arbitrary_calls import CALLS, WRITERS, Chance
from helpers import assert_same

pytestmark = [pytest.mark.kernel, pytest.mark.filterwarnings("ignore:Casting complex values")]

CALLS_EACH = -(-int(os.environ.get("FUZZ_CALLS", "4000")) // len(CALLS))
CLEAR = re.compile(r"call \S+ failed.*|\w+( / \w+)? (is|has) .*, expected .*")


def outcome(function, arguments):
    try:
        return tree_leaves(function(*arguments))
    except (RuntimeError, ValueError) as error:
        return str(error)


def on_meta(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def is_accepted(draw, chance):
    ours, reference, arguments = draw(chance)
    before = tree_map_only(torch.Tensor, torch.clone, arguments)
    vetted = outcome(ours, tree_map_only(torch.Tensor, on_meta, arguments))
    results = outcome(ours, arguments)

    accepted = not isinstance(results, str)
    if accepted:
        for result, meta, expected in zip(
            results, vetted, tree_leaves(reference(*before)), strict=True
        ):
            assert_same(result, expected)
            assert (meta.shape, meta.dtype) == (result.shape, result.dtype)
    else:
        assert CLEAR.fullmatch(results)
        assert vetted == results
    written = int(accepted and draw in WRITERS)
    for now, then in zip(arguments[written:], before[written:], strict=True):
        if isinstance(now, torch.Tensor):
            assert_same(now, then)
    return accepted


@pytest.mark.parametrize("draw", CALLS, ids=lambda draw: draw.__name__)
def test_arbitrary_calls(draw, record_property):
    accepted = 0
    for seed in range(CALLS_EACH):
        torch.default_generator.manual_seed(seed)
        chance = Chance(seed)
        with npu_emu.product(chance.choice(npu_emu.PRODUCTS)):
            try:
                accepted += is_accepted(draw, chance)
            except Exception as error:
                raise AssertionError(f"the call with seed {seed} failed") from error
    record_property("accepted", accepted)
    assert CALLS_EACH / 20 < accepted < CALLS_EACH

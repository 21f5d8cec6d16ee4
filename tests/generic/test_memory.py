"""For contiguous input, an operator allocates its result and nothing of the input's size."""

import pytest
import torch

from samples import SAMPLES

ROWS, COLUMNS = 1024, 512


def allocated_bytes(function):
    with torch.profiler.profile(profile_memory=True) as profile:
        result = function()
    events = profile.profiler.kineto_results.events()
    return result, sum(max(event.nbytes(), 0) for event in events if event.name() == "[memory]")


# The weight-only product works in float32, which torch's matmul needs.
@pytest.mark.parametrize(
    "sample", [s for s in SAMPLES if "weight_quant" not in s.name], ids=lambda sample: sample.name
)
def test_no_temporary(sample):
    arguments, keywords = sample.make(ROWS, COLUMNS)
    results, allocated = allocated_bytes(lambda: sample.op(*arguments, **keywords))
    results = results if isinstance(results, tuple) else [results]
    fresh = 0 if sample.op._schema.is_mutable else sum(result.nbytes for result in results)
    assert fresh <= allocated <= fresh + 16 * COLUMNS

"""For contiguous input, an operator allocates its result and nothing of the input's size.

torch's profiler sees only tensors, so this file runs itself with a counter under malloc.
"""

import ctypes
import json
import subprocess

import pytest
import torch

from helpers import ROOT, output_of, run_python
from npu_emu import torch_npu
from opinfo import OPINFOS, every_op
from opinfo.info import matrix, tensors_in

ROWS, COLUMNS = 2048, 1024
SMALLEST_INPUT = ROWS * COLUMNS  # in bytes


def peak_and_results(function):
    function()  # whatever is set up once
    take_peak = ctypes.CDLL(None).take_peak
    take_peak.restype = ctypes.c_long
    take_peak()
    results = function()
    return take_peak(), [(result.data_ptr(), result.nbytes) for result in tensors_in(results)]


def temporary_bytes(info, call):
    peak, results = peak_and_results(lambda: info.run(call))
    given = {tensor.data_ptr() for tensor in tensors_in(call)}
    # From 32 MiB on, a result gets the block that the first call left.
    return peak - sum(size for address, size in results if address not in given and size < 32 << 20)


def product_temporary(rows):
    (info,) = (info for info in OPINFOS if info.name == "npu_quant_matmul")
    more_rows = {"x1": matrix(rows, COLUMNS, torch.int8), "pertoken_scale": None}
    return temporary_bytes(info, info.make(ROWS, COLUMNS) | more_rows)


def int4_temporaries():
    """Of one row by a packed weight, alone and as one of eight experts."""
    x, weights = torch.ones(1, ROWS).half(), torch.ones(8, ROWS, COLUMNS // 8, dtype=torch.int32)
    scales, totals = torch.ones(8, COLUMNS).half(), torch.ones(8, dtype=torch.int64)
    grouped = {"group_list": totals, "group_type": 0, "split_item": 2, "antiquant_scale": [scales]}
    return max(
        peak_and_results(function)[0]
        for function in (
            lambda: torch_npu.npu_weight_quant_batchmatmul(x, weights[0], scales[0]),
            lambda: torch_npu.npu_grouped_matmul([x], [weights], **grouped)[0],
        )
    )


def measure():
    library = {rows: product_temporary(rows) for rows in (ROWS, 4 * ROWS)}
    torch.backends.mkldnn.enabled = False  # its own workspace is in the figures above
    found = {"growth": library[4 * ROWS] - library[ROWS], "int4": int4_temporaries()}
    ours = [info for info in OPINFOS if not info.made_of_aten]
    found |= {info.name: temporary_bytes(info, info.make(ROWS, COLUMNS)) for info in ours}
    # The operator keeps its scales in a std::vector.
    long = torch.ones(SMALLEST_INPUT)
    (quantize,) = (info for info in OPINFOS if info.name == "quantize")
    return found | {"vector": temporary_bytes(quantize, {"x": long, "scales": long, "axis": 0})}


@pytest.fixture(scope="module")
def temporaries(tmp_path_factory):
    counter = tmp_path_factory.mktemp("counter") / "heap_peak.so"
    source = ROOT / "tests/native/heap_peak.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-O2", source, "-o", counter], check=True)
    process = run_python(__file__, LD_PRELOAD=str(counter), OMP_NUM_THREADS="1")
    return json.loads(output_of(process))


def test_the_counter_sees_a_vector(temporaries):
    assert temporaries["vector"] >= 4 * SMALLEST_INPUT


def test_the_workspace_of_a_product_does_not_grow_with_its_rows(temporaries):
    assert temporaries["growth"] < SMALLEST_INPUT / 4


def test_one_row_unpacks_no_weight(temporaries):
    assert temporaries["int4"] < SMALLEST_INPUT / 16


@every_op(lambda info: not info.made_of_aten)
def test_no_temporary(info, temporaries):
    assert -4096 < temporaries[info.name] < SMALLEST_INPUT / 4


if __name__ == "__main__":
    print(json.dumps(measure()))

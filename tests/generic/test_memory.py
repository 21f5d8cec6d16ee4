"""For contiguous input, an operator allocates its result and nothing of the input's size.

torch's profiler sees only tensors, so this file runs itself with a counter under malloc.
"""

import ctypes
import json
import subprocess

import pytest
import torch

from helpers import ROOT, output_of, run_python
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
    return peak - sum(size for address, size in results if address not in given)


def product_temporary(rows):
    (info,) = (info for info in OPINFOS if info.name == "npu_quant_matmul")
    more_rows = {"x1": matrix(rows, COLUMNS, torch.int8), "pertoken_scale": None}
    return temporary_bytes(info, info.make(ROWS, COLUMNS) | more_rows)


def measure():
    library = {rows: product_temporary(rows) for rows in (ROWS, 4 * ROWS)}
    torch.backends.mkldnn.enabled = False  # its own workspace is in the figures above
    found = {"growth": library[4 * ROWS] - library[ROWS]}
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


@every_op(lambda info: not info.made_of_aten)
def test_no_temporary(info, temporaries):
    assert -4096 < temporaries[info.name] < SMALLEST_INPUT / 4


if __name__ == "__main__":
    print(json.dumps(measure()))

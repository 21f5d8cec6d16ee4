"""Numbers from the tests of Samsung ONE, LiteRT and NNAPI. Each names its source."""

import json
from pathlib import Path

import pytest
import torch

from npu_emu import nnapi, onert

PUBLISHED = json.loads(Path(__file__).with_name("published.json").read_text())


def published(op):
    cases = [case for case in PUBLISHED if case["op"] == op]
    rows = [pytest.param(c["inputs"], c["expected"], id=c["source"]["test"]) for c in cases]
    return pytest.mark.parametrize(("given", "expected"), rows)


@published("quantize")
def test_quantize(given, expected):
    output = given["scale"], given["zero_point"], getattr(torch, given["dtype"])
    assert onert.quantize(torch.tensor(given["x"]).float(), *output).tolist() == expected


@published("requantize")
def test_requantize(given, expected):
    q = torch.tensor(given["q"], dtype=getattr(torch, given["in_dtype"]))
    parameters = (given[f"{side}_{x}"] for side in ("in", "out") for x in ("scale", "zero_point"))
    assert onert.requantize(q, *parameters, getattr(torch, given["out_dtype"])).tolist() == expected


@published("quantize_multiplier")
def test_quantize_multiplier(given, expected):
    assert [list(onert.quantize_multiplier(real)) for real in given["real"]] == expected


@published("symmetric_weights")
def test_symmetric_weights(given, expected):
    w = torch.tensor(given["w"]).float().view(given["shape"])
    params = nnapi.SymmPerChannelQuantParams.from_weights(w, given["axis"])
    assert params.scales.tolist() == pytest.approx(expected["scales"], rel=1e-6)  # as printed
    assert params.quantize(w).flatten().tolist() == expected["q"]


@published("dequantize_per_channel")
def test_dequantize(given, expected):
    params = nnapi.SymmPerChannelQuantParams(given["axis"], torch.tensor(given["scales"]))
    q = torch.tensor(given["q"], dtype=torch.int8).view(given["shape"])
    assert params.dequantize(q).flatten().tolist() == expected

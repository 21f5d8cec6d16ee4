"""The table in docs/mobile.md that tells the runtimes apart."""

import itertools
import re

import numpy as np
import pytest
import torch

import npu_emu
from helpers import ROOT


def native(x, scale, zero_point):
    parameters = torch.tensor([scale]), torch.tensor([zero_point])
    return torch.quantize_per_channel(x[None], *parameters, 0, torch.qint8).int_repr()[0]


def onnx(x, scale, zero_point):
    """QuantizeLinear as ONNX defines it."""
    return np.rint(x.numpy() / np.float32(scale)) + zero_point


def nnapi(x, scale, zero_point):
    return npu_emu.nnapi.SymmPerChannelQuantParams(0, [scale]).quantize(x[None])[0] + zero_point


RUNTIMES = {
    "Ascend": lambda x, s, z: npu_emu.quantize(x, torch.tensor([s]), torch.tensor([z]).int()),
    "torch": native,
    "ONNX": onnx,
    "ONE on x86": lambda x, s, z: npu_emu.onert.quantize(x, s, z, torch.int8),
    "ONE on aarch64": lambda x, s, z: npu_emu.onert.quantize(x, s, z, torch.int8, "aarch64"),
    "NNAPI": nnapi,
}


@pytest.mark.filterwarnings("ignore:.*quantize_per_channel.*deprecated")
def test_each_pair_of_runtimes_differs_as_the_docs_say():
    runtimes = dict(RUNTIMES)
    if native(torch.tensor([0.5]), 1.0, 1) == 1:
        del runtimes["torch"]  # this build rounds as ONE on aarch64 does, as the page notes
    page = (ROOT / "docs/mobile.md").read_text()
    inputs = re.findall(r"([\d.]+) / ([\d.]+), (\d) \|", page)
    rows = {}
    for name, quantize in runtimes.items():
        rows[name] = [
            "-"
            if name == "NNAPI" and zero != "0"
            else str(int(quantize(torch.full((8,), float(x)), float(scale), int(zero))[0]))
            for x, scale, zero in inputs
        ]
        assert re.search(rf"\| {name} \| `.*` \| {re.escape(' | '.join(rows[name]))} \|", page), (
            rows
        )
    for first, second in itertools.combinations(rows.values(), 2):
        assert any(a != b and "-" not in (a, b) for a, b in zip(first, second, strict=True))

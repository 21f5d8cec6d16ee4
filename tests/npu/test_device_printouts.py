"""What real devices printed in the examples of torch_npu's documentation (Ascend/op-plugin)."""

import json
from pathlib import Path

import pytest
import torch

from npu_emu import torch_npu
from opinfo.info import tensors_in

PRINTOUTS = json.loads(Path(__file__).with_name("device_printouts.json").read_text())


def decoded(value):
    if isinstance(value, dict):
        return torch.tensor(value["values"], dtype=getattr(torch, value["dtype"]))
    return getattr(torch, value) if isinstance(value, str) else value


@pytest.mark.parametrize("printout", PRINTOUTS, ids=lambda printout: printout["id"])
def test_printout(printout):
    call = {name: decoded(value) for name, value in printout["inputs"].items()}
    outputs = printout["outputs"]
    if printout["op"] == "_npu_dropout":  # its seed is unknown, so apply the mask that it printed
        results = torch_npu.npu_dropout_do_mask(call["input"], decoded(outputs["mask"]), call["p"])
    else:
        results = getattr(torch_npu, printout["op"])(**call)
    for result, printed in zip(tensors_in(results), outputs.values(), strict=True):
        torch.testing.assert_close(result, decoded(printed), rtol=0, atol=printed.get("atol", 0))

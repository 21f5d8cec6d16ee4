import json
import types

import pytest
import torch

from project import generated


@pytest.mark.parametrize("path", generated.FILES, ids=lambda path: path.name)
def test_is_current(path):
    assert path.read_text() == generated.FILES[path](), "run `make generated`"


def test_the_interface_keeps_a_line_that_is_no_longer_served(tmp_path, monkeypatch):
    monkeypatch.setattr(generated, "INTERFACE", tmp_path / "interface.txt")
    generated.INTERFACE.write_text("npu_emu.gone()\n")
    assert generated.interface().splitlines() == ["npu_emu.gone()", *generated.todays_interface()]


def test_the_stub_serves_what_is_not_a_function():
    module = types.ModuleType("example", "An example.")
    members = {"ND": 2, "int4": torch.quint4x2, "decoder": json.decoder, "Error": json.JSONDecoder}
    vars(module).update(members, __all__=list(members))
    assert set(generated.stub(module).splitlines()) >= {
        "ND: int",
        "int4: torch.dtype",
        "from json import decoder as decoder",
        "from json.decoder import JSONDecoder as Error",
    }

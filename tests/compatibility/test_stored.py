"""What users stored with a release opens, and gives the same bits. store.py made the files."""

from pathlib import Path

import pytest
import torch
from store import network
from torch.torch_version import TorchVersion

import npu_emu
from helpers import assert_all_same, assert_same

STORED = Path(__file__).with_name("stored")
every_release = pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda p: p.name)


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.pt2")), ids=lambda path: path.name)
def test_exported_program(path):
    expected = torch.load(path.with_name("expected.pt"))
    if torch.__version__ < TorchVersion(expected["torch"].partition("+")[0]):
        pytest.skip("torch does not open the programs of a newer torch")
    npu_emu._C.define_torch_npu_operators()
    results = torch.export.load(path).module()(*expected["inputs"])
    assert_all_same(results, expected[path.name.partition(".")[0]])


@every_release
def test_mask(release):
    keep, mask = torch.load(release / "expected.pt")["keep"], torch.load(release / "mask.pt")
    assert_same(npu_emu.unpack_mask(mask, keep.shape), keep)
    assert_same(npu_emu.dropout_do_mask(torch.ones(keep.shape), mask, 0.5), keep * 2.0)


@every_release
def test_state_dict(release):
    model = network()
    model.load_state_dict(torch.load(release / "state_dict.pt"))
    assert_same(model[0].weight, torch.load(release / "expected.pt")["weight"])

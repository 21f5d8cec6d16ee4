"""What users stored with a release opens, and gives the same bits. store.py made the files."""

from pathlib import Path

import pytest
import torch
from store import judge_program, network
from torch.torch_version import TorchVersion

import npu_emu
from helpers import assert_all_same, assert_same
from opinfo import OPINFOS
from opinfo.fused import assert_close

STORED = Path(__file__).with_name("stored")
every_release = pytest.mark.parametrize("release", sorted(STORED.iterdir()), ids=lambda p: p.name)


def every_file(pattern):
    paths = sorted(STORED.glob(pattern))
    return pytest.mark.parametrize("path", paths, ids=lambda path: str(path.relative_to(STORED)))


def opened(path):
    """The program, and what was stored beside it."""
    expected = torch.load(path.with_name("expected.pt"))
    if torch.__version__ < TorchVersion(expected["torch"].partition("+")[0]):
        pytest.skip("torch does not open the programs of a newer torch")
    npu_emu._C.define_torch_npu_operators()
    return torch.export.load(path), expected


def comparison_for(op):
    """Sums in float32 may differ between processors. A part is compared as its whole is."""
    name = op.partition("::")[2]
    wholes = [info for info in OPINFOS if name in (info.name, *info.through)]
    return wholes[0].compare if wholes else assert_close


@every_file("*/*.pt2")
def test_exported_program(path):
    program, expected = opened(path)
    results = program.module()(*expected["inputs"])
    assert_all_same(results, expected[path.name.partition(".")[0]])


@every_file("*/operators/[!r]*.pt2")
def test_every_operator(path):
    program, expected = opened(path)
    torch.manual_seed(0)
    results = program.module()(*program.example_inputs[0])
    assert results.keys() == expected[path.stem].keys()
    for op, stored in expected[path.stem].items():
        for pair in zip(results[op], stored, strict=True):
            comparison_for(op)(*pair)


@every_file("*/operators/raising.pt2")
def test_the_operator_that_raises(path):
    with pytest.raises(RuntimeError, match="a stored operator has no gradient"):
        opened(path)[0].module()(torch.ones(2))


@every_file("*/baseline.json")
def test_baseline(path):
    assert judge_program("--baseline", path) == 0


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

"""`npu-emu on --baseline`."""

import json
import sys
from pathlib import Path

import pytest

FINDING = {
    "kind": "refused",
    "products": ["atlas_inference"],
    "operator": "aten::mm",
    "location": "train.py:12",
    "function": "main",
}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ('{"version": 1,\n<<<<<<< HEAD', "not valid JSON: Expecting property name"),
        ([], 'no "version"'),
        ({"version": "2.1.0", "runs": []}, "it is SARIF"),
        ({"version": 2, "findings": []}, "version 2, and we read up to 1"),
        ({"version": "1"}, "must be a whole number"),
        ({"version": 1}, 'no list of "findings"'),
        ({"version": 1, "findings": [FINDING, 3]}, "finding 2: it is not an object"),
        ({"version": 1, "findings": [FINDING | {"function": None}]}, '"function" is missing'),
        ({"version": 1, "findings": [FINDING | {"kind": "odd"}]}, "\"kind\" is 'odd'"),
        ({"version": 1, "findings": [FINDING | {"products": "a2"}]}, "not a list of names"),
        ({"version": 1, "findings": [FINDING | {"products": ["h100"]}]}, "unknown product"),
        ({"version": 1, "findings": [FINDING | {"location": "train.py"}]}, "must be file:line"),
    ],
)
def test_a_damaged_baseline(command, tmp_path, content, message):
    path = tmp_path / "baseline.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    status, _, err = command("on", "a2", "--baseline", path, "true")
    assert status == 2
    assert message in err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_of_the_first_version(command, tmp_path, encoding):
    path = tmp_path / "baseline.json"
    path.write_text(json.dumps({"version": 1, "findings": [FINDING], "later": 0}), encoding)
    assert command("on", "a2", "--allow-empty", "--baseline", path, "true")[0] == 0


KNOWN = """
import torch
torch.npu.set_compile_mode(jit_compile=False)
torch.ones(2).bfloat16().npu().exp()
"""
OTHER_DTYPE = "torch.ones(2).int().npu().exp()\n"
OTHER_RANK = "torch.ones(1).npu().view([1] * 9).exp()\n"


def new_causes(run):
    return [one["dtypes"] for one in run.report["findings"] if one["fails"]]


def test_a_known_cause_hides_no_other(judge):
    known = judge("310p", KNOWN, "--keep-going").report
    Path("old.json").write_text(json.dumps(known))
    options = "--keep-going", "--baseline=old.json"
    assert new_causes(judge("310p", KNOWN + OTHER_DTYPE + OTHER_RANK, *options)) == [
        "int32",
        "float32",
    ]

    # The first release stored no causes. Its dtypes still tell a new dtype apart.
    del known["findings"][0]["cause"]
    Path("old.json").write_text(json.dumps(known))
    assert new_causes(judge("310p", KNOWN + OTHER_DTYPE, *options)) == ["int32"]


def test_the_first_releases_name_for_dropout_and_a_symbolic_link(judge, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    stored = {"operator": "dropout_do_mask", "location": "link/main.py:9", "function": "<module>"}
    stored |= {"products": ["atlas_training"], "dtypes": "bfloat16, uint8"}
    Path("old.json").write_text(json.dumps({"version": 1, "findings": [FINDING | stored]}))
    source = "import torch\ntorch.native_dropout(torch.ones(2).bfloat16().npu(), 0.5, True)"
    run = judge("a2,910", source, "--baseline=old.json")
    assert (run.status, run.verdicts) == (0, ["ok", "ok"])
    assert [one["in_baseline"] for one in run.report["findings"]] == [True]


def test_a_stored_place_in_code_without_a_file(judge):
    stored = {"operator": "aten::exp", "location": "<string>:1", "function": "<module>"}
    Path("old.json").write_text(json.dumps({"version": 1, "findings": [FINDING | stored]}))
    source = "import torch\nx = torch.ones(2).bfloat16().npu()\nexec('x.exp()')\nx.exp()"
    findings = judge("a2,310p", source, "--baseline=old.json").report["findings"]
    assert [(one["location"], one["fails"]) for one in findings] == [
        ("main.py:3", False),
        ("main.py:4", True),
    ]


def test_a_script_that_is_started_through_a_link(command, tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path / "link")
    Path("main.py").write_text(KNOWN)
    _, _, err = command("on", "a2,310p", sys.executable, tmp_path / "link/main.py")
    assert "\n  main.py:4 in <module>" in err

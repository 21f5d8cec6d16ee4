"""Models of 7 to 72 billion parameters under --shapes-only. `make real-size` runs the slow ones."""

import json
import sys
from pathlib import Path

import pytest

PROGRAM = Path(__file__).with_name("programs") / "real_models.py"
GIB = 2**30
EIGHT_RANKS = "-m", "torch.distributed.run", "--nproc-per-node=8", "--local-addr=127.0.0.1"
EIGHT_RANKS += "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.real_size)


# `least` is the GiB of the weights, and of their gradients and Adam's moments if they are trained.
@pytest.mark.parametrize(
    ("name", "least", "fits"),
    [
        ("7B", 4 * 14.1, True),
        ("experts in a loop", 4 * 5.8, True),
        slow("72B", 4 * 135, False),
        slow("lora", 14.1, True),
        slow("grouped experts", 4 * 5.8, True),
        slow("generate", 14.1, True),
        slow("mapped", 14.1, True),
        slow("sharded", 4 * 135 / 8, False),
    ],
)
def test_a_real_model(name, least, fits, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launcher = EIGHT_RANKS if name == "sharded" else ()
    options = "--shapes-only", "--keep-going", "--report=npu.json"
    status, out, err = command("on", "a2", *options, sys.executable, *launcher, PROGRAM, name)
    report = json.loads(Path("npu.json").read_bytes())
    assert (report["status"], status) == (0, 0 if fits else 3), err
    assert {one["operator"] for one in report["findings"] if one["fails"]} <= {"memory"}
    assert len(report["memory"]) == (8 if launcher else 1)
    assert least * GIB < report["peak_memory"] < 1.5 * least * GIB + 8 * GIB
    assert max(map(int, out.split())) < GIB  # of the host, for each process

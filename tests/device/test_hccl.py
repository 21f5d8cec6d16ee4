"""Two ranks under torchrun. The scenarios are in `programs/`."""

import re
from pathlib import Path

import pytest

from helpers import output_of, run_two_processes

PROGRAMS = Path(__file__).parent / "programs"


def test_collectives_and_parallel_training(tmp_path):
    output_of(run_two_processes(PROGRAMS / "two_ranks.py", cwd=tmp_path))


@pytest.mark.parametrize(
    ("how", "error"),
    [("dies", r"exitcode\s*: 7"), ("refused", "Unsupported data type at::kDouble")],
)
def test_a_failing_rank_ends_the_job(how, error):
    process = run_two_processes(PROGRAMS / "failing_rank.py", how)
    assert process.returncode != 0
    assert re.search(error, process.stderr), process.stderr
    assert "finished" not in process.stdout

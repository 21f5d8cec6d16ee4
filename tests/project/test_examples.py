import sys

import pytest

from helpers import ROOT, output_of, run_python, run_two_processes

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize(
    ("run", "flags"),
    [(run_python, []), (run_python, ["--compile"]), (run_two_processes, [])],
    ids=["alone", "compiled", "torchrun"],
)
def test_training(run, flags, tmp_path):
    process = run(EXAMPLES / "train_int8.py", "--epochs=3", *flags, cwd=tmp_path)
    assert output_of(process).count("exactly the trained model's logits on all 400") == 1
    assert "100%" in process.stderr


def test_three_runtimes():
    lines = output_of(run_python(EXAMPLES / "three_runtimes.py")).splitlines()[1:]
    assert len(lines) == 6
    assert all(0 < int(line.split()[-1]) < 5000 for line in lines)


def test_mx_perplexity():
    command = "-m", "npu_emu", "on", "950", sys.executable, EXAMPLES / "mx_perplexity.py"
    lines = output_of(run_python(*command, "--tokens=64")).splitlines()[1:]
    bfloat16, mxfp8, mxfp4 = (float(line.split()[1]) for line in lines)
    assert mxfp8 == pytest.approx(bfloat16, rel=0.2)
    assert 1.1 * bfloat16 < mxfp4 < 10 * bfloat16

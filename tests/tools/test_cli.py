import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, output_of, run_python
from npu_emu._cli.tables import support_table

EXAMPLE = "examples/bfloat16_model.py"


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def script(tmp_path):
    def write(source):
        (tmp_path / "script.py").write_text(source)
        return tmp_path / "script.py"

    return write


def test_info_is_the_default(command):
    installed = subprocess.run(
        [Path(sys.executable).with_name("npu-emu")], capture_output=True, text=True
    )
    assert output_of(installed) == command("info")[1]
    assert "Instruction set: " in installed.stdout
    assert support_table() in installed.stdout


def test_on_prints_what_the_readme_shows(command, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # the report would name this test
    example = "examples/train_step.py"
    status, _, err = command("on", "all", sys.executable, example)
    assert status == 3
    readme = (ROOT / "README.md").read_text()
    report = err[err.index("Refused on") :]
    shown = f"$ npu-emu on all python {example}\n{report}```"
    torch_line = re.compile(r"at torch/\S+")  # it moves with torch's releases
    assert torch_line.sub("", shown) in torch_line.sub("", readme)
    assert (ROOT / example).read_text() in readme


@pytest.mark.parametrize(
    ("options", "status", "verdicts"),
    [
        ([], 3, [True, True, True, False, False]),
        (["--product", "a2", "910c"], 0, [True, True]),
        (["--product", "910", "--product", "a2"], 3, [False, True]),
    ],
)
def test_check_is_on_with_keep_going(options, status, verdicts, command, script):
    path = script(
        "import torch\nprint('noise')\ntorch.ones(1).bfloat16().npu().exp()\nprint('end')"
    )
    actual, out, err = command("check", *options, "--json", path)
    report = json.loads(out)
    assert (actual, report["status"], [*report["ok"].values()]) == (status, 0, verdicts)
    assert [one["location"] for one in report["findings"]] == [f"{path}:3"] * (status == 3)
    assert err.startswith("noise\nend\n")


def test_check_passes_no_script_that_stays_on_the_cpu(command, script):
    status, _, err = command("check", script("import torch\ntorch.ones(1).bfloat16().exp()"))
    assert status == 4
    assert 'Move the model to "npu"' in err


def test_run_behaves_as_python_does(command, script, tmp_path):
    (tmp_path / "sibling.py").write_text("import torch_npu")
    path = script(
        "import sys, sibling, npu_emu\n"
        "print(__name__, npu_emu.get_product(), *sys.argv[1:])\n"
        "sys.exit(7)"
    )
    status, out, _ = command("run", "--product", "310p", path, "--product", "-h")
    assert (status, out) == (7, "__main__ atlas_inference --product -h\n")


def test_run_refuses_as_the_product_does(command):
    status, _, err = command("run", "--product", "910", EXAMPLE)
    assert status == 1
    assert "RuntimeError: call aclnnDropoutDoMask failed" in err


def test_run_accepts_an_empty_run(command, script):
    status, out, err = command("run", "--json", script("print('noise')"))
    assert (status, json.loads(out)["calls"]["judged"]) == (0, 0)
    assert err.startswith("noise\n")


@pytest.mark.parametrize("name", ["run", "check"])
@pytest.mark.parametrize(
    "source", ["def f():\n    raise KeyError(3)\nf()", "def f(:", "exit('why')"]
)
def test_a_failing_script_is_shown_as_it_is(name, source, command, script):
    status, _, err = command(name, script(source))
    assert status == 1
    assert err.startswith(run_python(script(source)).stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.py"], "no such script: absent.py"),
        (["check"], "required: script\n"),
        (["check", "--product", "h100", EXAMPLE], "unknown product 'h100'; the valid ones"),
    ],
)
def test_bad_usage(arguments, message, command):
    status, _, err = command(*arguments)
    assert status == 2
    assert message in err


AS_PYTHON = """
import atexit, sys
print(__file__, sys.argv, sys.path[0], __spec__, sys.modules["__main__"].__dict__ is globals())
atexit.register(lambda: print("last", sys.argv))
"""


def test_the_script_sees_what_python_gives_it(command, script):
    path = script(AS_PYTHON)
    assert command("run", path, "-x")[1] == output_of(run_python(path, "-x"))


UNRULY = """
import multiprocessing, os, sys, torch, torch_npu

def forked():
    torch_npu.npu_dynamic_quant(torch.ones(2, 32).bfloat16().npu())

def spawned():
    torch.dropout(torch.ones(2).bfloat16().npu(), 0.5, True)

if __name__ == "__main__":
    for method, work in ("fork", forked), ("spawn", spawned):
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()
    os.system("echo noise")
    sys.stdout = None
    os.rmdir(os.getcwd())
    torch.ones(1).bfloat16().npu().fill_(1)
    os._exit(256)
"""


def test_the_report_is_whole_whatever_the_script_does(command, script, tmp_path, monkeypatch):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    path = script(UNRULY)
    status, out, err = command("check", "--json", path)
    report = json.loads(out)
    assert (status, report["status"]) == (3, 0)
    assert err.startswith("noise\n")
    assert {one["location"] for one in report["findings"]} == {f"{path}:{n}" for n in (5, 8, 18)}


def test_ctrl_c_keeps_the_report(command, script):
    source = "import torch\ntorch.ones(1).bfloat16().npu().fill_(1)\nraise KeyboardInterrupt"
    status, _, err = command("check", script(source))
    assert status == 130
    assert "script.py:2 in <module>: fill_(bfloat16)" in " ".join(err.split())


def test_a_call_that_no_product_accepts_ends_the_script(command, script):
    source = "import torch, npu_emu\nnpu_emu.dropout(torch.ones(3).double())\nprint('went on')"
    status, out, err = command("check", "--json", script(source))
    assert (status, any(json.loads(out)["ok"].values())) == (1, False)
    assert "went on" not in err

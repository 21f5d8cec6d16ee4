import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import ROOT, output_of, run_python
from npu_emu._tools.tables import support_table

EXAMPLE = "examples/bfloat16_model.py"


def command(*arguments, cwd=ROOT):
    return run_python("-m", "npu_emu", *arguments, cwd=cwd)


@pytest.fixture
def script(tmp_path):
    def write(source):
        (tmp_path / "script.py").write_text(source)
        return tmp_path / "script.py"

    return write


def test_info_is_the_default():
    installed = subprocess.run(
        [Path(sys.executable).with_name("npu-emu")], capture_output=True, text=True
    )
    assert output_of(installed) == output_of(command("info"))
    assert "Instruction set: " in installed.stdout
    assert support_table() in installed.stdout


def test_on_prints_what_the_readme_shows(monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # the report would name this test
    example = "examples/train_step.py"
    process = command("on", "all", sys.executable, example)
    assert process.returncode == 3
    readme = (ROOT / "README.md").read_text()
    report = process.stderr[process.stderr.index("Refused on") :]
    shown = f"$ npu-emu on all python {example}\n{report}```"
    torch_line = re.compile(r"at torch/\S+")  # it moves with torch's releases
    assert torch_line.sub("", shown) in torch_line.sub("", readme)
    assert (ROOT / example).read_text() in readme


@pytest.mark.parametrize(
    ("products", "status"),
    [(["a2", "910c"], 0), (["a2", "a3", "910"], 1), (["910", "--product", "a2"], 1)],
)
def test_check_fails_only_for_named_products(products, status, script):
    path = script("import torch\nprint('noise')\ntorch.ones(1).bfloat16().fill_(2)\nexit()")
    process = command("check", "--product", *products, "--json", path)
    report = json.loads(process.stdout)
    assert (process.returncode, report["covered"]) == (status, ["fill_"])
    assert [name for name, ok in report["ok"].items() if ok] == ["atlas_a2", "atlas_a3"]
    assert {refusal["location"] for refusal in report["refusals"]} == {f"{path}:3"}


def test_run_behaves_as_python_does(script, tmp_path):
    (tmp_path / "sibling.py").write_text("import torch_npu")
    path = script(
        "import sys, sibling, npu_emu\n"
        "print(__name__, npu_emu.get_product(), *sys.argv[1:])\n"
        "sys.exit(7)"
    )
    process = command("run", "--product", "310p", path, "--product", "-h")
    assert (process.returncode, process.stdout) == (7, "__main__ atlas_inference --product -h\n")


def test_run_refuses_as_the_product_does():
    process = command("run", "--product", "910", EXAMPLE)
    assert process.returncode == 1
    assert process.stderr.splitlines()[-1].startswith(
        "RuntimeError: call aclnnDropoutDoMask failed"
    )


@pytest.mark.parametrize("name", ["run", "check"])
@pytest.mark.parametrize(
    "source", ["def f():\n    raise KeyError(3)\nf()", "def f(:", "exit('why')"]
)
def test_a_failing_script_is_shown_as_it_is(name, source, script):
    process = command(name, script(source))
    assert process.returncode == 1
    assert process.stderr.startswith(run_python(script(source)).stderr)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.py"], "no such script: absent.py"),
        (["check"], "required: script\n"),
        (["check", "--product", "h100", EXAMPLE], "unknown product 'h100'; the valid ones"),
    ],
)
def test_bad_usage(arguments, message):
    process = command(*arguments)
    assert process.returncode == 2
    assert message in process.stderr
    assert "Traceback" not in process.stderr


AS_PYTHON = """
import atexit, sys, sitecustomize
print(__file__, sys.argv, sys.path[0], __spec__, sys.modules["__main__"].__dict__ is globals())
print(getattr(sys, "customized", False))
atexit.register(lambda: print("last", sys.argv))
"""


def test_the_script_sees_what_python_gives_it(script, tmp_path):
    script(AS_PYTHON)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.customized = True")
    ours, pythons = (
        output_of(run_python(*words, "script.py", "-x", cwd=tmp_path, PYTHONPATH="site"))
        for words in (["-m", "npu_emu", "run"], [])
    )
    assert ours == pythons
    assert "True\nTrue\nlast" in ours


UNRULY = """
import multiprocessing, os, sys, torch, torch_npu

def forked():
    torch_npu.npu_dynamic_quant(torch.ones(2, 32).bfloat16())

def spawned():
    torch.dropout(torch.ones(2).bfloat16(), 0.5, True)

if __name__ == "__main__":
    for method, work in ("fork", forked), ("spawn", spawned):
        child = multiprocessing.get_context(method).Process(target=work)
        child.start()
        child.join()
    os.system("echo noise")
    sys.stdout = None
    os.rmdir(os.getcwd())
    torch.ones(1).bfloat16().fill_(1)
    os._exit(256)
"""


def test_the_report_is_whole_whatever_the_script_does(script, tmp_path):
    (tmp_path / "gone").mkdir()
    path = script(UNRULY)
    process = command("check", "--json", path, cwd=tmp_path / "gone")
    report = json.loads(process.stdout)
    assert (process.returncode, report["script_status"], process.stderr) == (1, 0, "noise\n")
    assert {one["location"] for one in report["refusals"]} == {f"{path}:{n}" for n in (5, 8, 18)}


def test_ctrl_c_keeps_the_report(script):
    source = "import torch\ntorch.ones(1).bfloat16().fill_(1)\nraise KeyboardInterrupt"
    process = command("check", script(source))
    assert process.returncode == 130
    assert "atlas_inference refuses fill_" in process.stdout


def test_a_call_that_no_product_accepts_ends_the_script(script, tmp_path):
    script("import torch\ntorch.dropout(torch.ones(3).double(), 0.5, True)\nprint('on')")
    process = command("check", "--json", "script.py", cwd=tmp_path)
    report = json.loads(process.stdout)
    assert (process.returncode, process.stderr) == (1, "")
    assert (report["stopped_at"], any(report["ok"].values())) == ("script.py:2", False)

"""`npu-emu on`, and `npu-emu info OPERATOR`."""

import os
import pty
import re
import signal
import subprocess
import sys

import pytest
import torch

from helpers import ROOT
from npu_emu._tools import cli

ON = sys.executable, "-m", "npu_emu", "on"


@pytest.fixture(autouse=True)
def no_inherited_device(monkeypatch):
    for variable in "PYTHONPATH", "NPU_EMU_COUNTS", "NPU_EMU_CARDS", "NPU_EMU_MEMORY":
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def command(monkeypatch, capfd):
    """In this process, which spares an import of torch."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["npu-emu", *map(str, words)])
        try:
            status = cli.main()
        except SystemExit as request:
            status = request.code
        return status, *capfd.readouterr()

    return run


def test_a_grandchild_has_the_machine_and_is_counted(command):
    source = """if True:
        import os, torch
        print(torch.npu.get_device_name(), torch.npu.device_count(), torch.npu.mem_get_info()[1])
        x = torch.ones(2, 2).npu()
        for _ in range(1000):
            x.mm(x)
        print(end="", flush=True)
        os._exit(0)
    """
    through_shell = "sh", "-c", '"$0" -c "$1"; true', sys.executable, source
    status, out, err = command("on", "310p", "--cards", 2, "--memory=1.5GiB", *through_shell)
    assert (status, out) == (0, f"Ascend310P3 2 {3 * 2**29}\n")
    assert re.fullmatch(r"npu-emu: atlas_inference: ok; calls judged: 1,00\d, .*\n", err)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["a2", "true"], 4, "nothing was judged"),
        (["a2", "--allow-empty", "--", "true"], 0, "nothing was judged"),
        (["a2", "sh", "-c", "exit 9"], 9, "failed with status 9"),
        (["a2", "sh", "-c", "kill -KILL $$"], 137, "failed with status 137"),
        (["a2", "./absent"], 127, "cannot run ./absent"),
        (["a2"], 2, "required: COMMAND"),
        (["h100", "true"], 2, "unknown product 'h100'"),
        (["a2", "--cards", "0", "true"], 2, "'0' is not a number from 1"),
        (["a2", "--memory", "much", "true"], 2, "'much' is not a size"),
        (["a2", "--unknown", "true"], 2, "--unknown"),
    ],
)
def test_exit_statuses(command, words, status, message):
    actual, out, err = command("on", *words)
    assert (actual, out) == (status, "")
    assert message in err


def test_the_commands_arguments_are_its_own(command):
    words = "--cards", "x", "--", "-h", "--version", "a b", ""
    assert command("on", "a2", "printf", "%s\\n", *words)[1].splitlines() == list(words)


def test_input_and_signals_pass_through():
    script = "trap 'exit 5' TERM; read line; echo $line; for _ in $(seq 300); do sleep 0.1; done"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*ON, "a2", "sh", "-c", script], text=True, **pipes) as process:
        print("ready", file=process.stdin, flush=True)
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 5
        assert "failed with status 5" in process.stderr.read()


def test_ctrl_c_arrives_once():
    source = """if True:
        import signal, time
        signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
        time.sleep(0.2)
        print("ready", flush=True)
        time.sleep(1)
    """
    keyboard, terminal = pty.openpty()
    words = ["setsid", "--ctty", *ON, "a2", sys.executable, "-c", source]
    with subprocess.Popen(words, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert process.stdout.read() == "interrupted\n"
    os.close(keyboard)
    os.close(terminal)


def test_version(command):
    assert re.fullmatch(
        rf"npu_emu \S+, torch {re.escape(torch.__version__)}\n", command("--version")[1]
    )


@pytest.mark.parametrize(
    ("operator", "shown"),
    [
        ("mm", "aclnnMm"),
        ("aten::add.Tensor", "aclnnAdd"),
        ("npu_quantize", "| npu_quantize | "),
        ("aten::fill_.Scalar", "| fill_ "),
        ("dropout", "| dropout_do_mask | "),
        ("lgamma", "runs it on the host"),
        ("view", "has no rule"),
    ],
)
def test_info(command, operator, shown):
    status, out, _ = command("info", operator)
    assert status == 0
    assert shown in out


@pytest.mark.parametrize("operator", ["absent", "mm.absent", "name", ""])
def test_info_of_no_operator(command, operator):
    status, _, err = command("info", operator)
    assert status == 2
    assert f"unknown operator '{operator}'" in err


def test_digits_trains_on_the_device(command):
    status, out, _ = command("on", "a2", sys.executable, ROOT / "examples/digits.py")
    assert status == 0
    assert "on Ascend910B3" in out
    assert [float(share) > 95 for share in re.findall(r"([\d.]+)%", out)] == [True, True]


def test_digits_in_bfloat16_is_refused_on_310p(command):
    words = sys.executable, ROOT / "examples/digits.py", "--dtype", "bfloat16"
    status, _, err = command("on", "310p", *words)
    assert status == 1
    assert re.search(r"RuntimeError: call aclnn\w+ failed.*atlas_a2.*float16", err)

"""How `npu-emu` takes its options and runs its command, and `npu-emu info OPERATOR`."""

import os
import pty
import re
import signal
import subprocess
import sys
import time

import pytest
import torch

from helpers import ROOT, run_python

ON = sys.executable, "-m", "npu_emu", "on"


def test_a_grandchild_has_the_machine_and_is_counted(command):
    source = """if True:
        import os, torch
        print(torch.npu.get_device_name(), torch.npu.device_count(), torch.npu.mem_get_info()[1])
        x = torch.ones(2, 2).half().npu()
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
        (["a2", "train.py"], 127, "Put python in front of a script"),
        (["a2"], 2, "required: COMMAND"),
        (["h100", "true"], 2, "unknown product 'h100'"),
        (["al", "true"], 2, "atlas_training (910), or all"),
        (["a2", "--cards", "0", "true"], 2, "'0' is not a number from 1"),
        (["a2", "--memory", "much", "true"], 2, "'much' is not a size"),
        (["a2", "--unknown", "true"], 2, "--unknown"),
        (
            ["Ascend910B", "true"],
            2,
            "ambiguous. A card that reports exactly this name is an atlas_tr",
        ),
        (["ALL", "true"], 4, "atlas_training: not judged"),
        (["a2, ascend910b, 310p", "--find", "Sync, float16", "true"], 4, "atlas_inference: not"),
        (["a2", "--memory", "32G", "true"], 4, "of 32 GiB"),
        (["a2", "--memory", "32GB", "true"], 4, "of 29.8 GiB"),
        (["a2", "--baseline", "\x1b[2J", "true"], 2, "cannot read \\x1b[2J"),
        (["\udcff", "true"], 2, "unknown product '\\xff'"),
        (["a2", "--report", "x" * 300 + ".json", "true"], 2, "File name too long"),
        (["a2", "--shapes-only", "--find", "float16", "true"], 2, "needs the values"),
        (["a2,", "true"], 2, "unknown product ''"),
        (["a2", "--find", "sync,bugs", "true"], 2, "'bugs' is neither sync nor float16"),
        (["a2", "--report", "npu.txt", "true"], 2, "must end in .json, .sarif or .html"),
        (["a2", "--report", "absent/npu.json", "true"], 2, "no such directory"),
        (["a2", "--baseline", "absent.json", "true"], 2, "cannot read absent.json: No such file"),
    ],
)
def test_exit_statuses(command, words, status, message):
    actual, out, err = command("on", *words)
    assert (actual, out) == (status, "")
    assert message in err
    assert status != 2 or err.count("\n") == 1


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
        arrived = []
        signal.signal(signal.SIGINT, lambda *_: arrived.append("interrupted"))
        time.sleep(0.2)
        print("ready", flush=True)
        for _ in range(300):
            time.sleep(0 if arrived else 0.1)
        time.sleep(1)  # for a second one
        print(*arrived)
    """
    keyboard, terminal = pty.openpty()
    words = ["setsid", "--ctty", *ON, "a2", sys.executable, "-c", source]
    with subprocess.Popen(words, stdin=terminal, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        os.write(keyboard, b"\x03")
        assert process.stdout.read() == "interrupted\n"
    os.close(keyboard)
    os.close(terminal)


def test_a_signal_to_the_group_arrives_once():
    source = """if True:
        import os, signal
        signal.signal(signal.SIGTERM, lambda *_: os.write(1, b"T"))
        signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
        os.write(1, b"R")
        while True:
            signal.pause()
    """
    words = [*ON, "a2", "--allow-empty", sys.executable, "-c", source]
    with subprocess.Popen(words, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.read(1) == b"R"
        for send in [os.killpg, os.killpg, os.kill] * 2:
            time.sleep(0.2)
            send(process.pid, signal.SIGTERM)
            assert process.stdout.read(1) == b"T"
        time.sleep(0.2)
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.read() == b""
    assert process.returncode == 0


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_a_closed_stderr_keeps_the_status(redirection):
    done = subprocess.run(
        ["sh", "-c", f'"$@" {redirection}', "sh", *ON, "a2", "true"], stdout=subprocess.PIPE
    )
    assert (done.returncode, done.stdout) == (4, b"")


def test_a_bad_variable_gets_one_line(command, monkeypatch):
    done = run_python("-m", "npu_emu", "info", NPU_EMU_PRODUCT="h100")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "NPU_EMU_PRODUCT: unknown product" in done.stderr
    monkeypatch.setenv("NPU_EMU_CARDS", "0")
    message = "npu-emu: error: NPU_EMU_CARDS must be a whole number from 1, not '0'\n"
    assert command("on", "a2", "true") == (2, "", message)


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
        ("fast_gelu", "| npu_fast_gelu | "),
        ("npu_swiglu", "A product in no row lacks the operator."),
        ("lgamma", "runs it on the host"),
        ("view", "takes any dtype"),
        ("permute_copy", "takes any dtype"),
        ("scaled_dot_product_attention", "is judged as one call"),
        ("softmax", "is judged as one call"),
        ("var", "has no dtype rule"),
        ("npu_format_cast", "Every product has npu_format_cast, and takes any dtype."),
        ("npu_format_cast_", "has no dtype rule"),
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


def test_info_of_a_misspelt_function(command):
    assert "name one as in npu_swiglu, mm or" in command("info", "npu_swigl")[2]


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


def test_the_shell_has_what_a_cards_shell_has(command):
    script = (
        'npu-smi info && npu-smi info -i 1 -t health && ls "$ASCEND_HOME_PATH" && npu-smi info -m'
    )
    status, out, err = command("on", "310p", "--cards", 2, "--memory", "1GiB", "sh", "-c", script)
    cards = [[str(number), "Ascend310P3", "OK", "1024"] for number in (0, 1)]
    lines = [line.split() for line in out.splitlines()]
    assert lines[2:] == [*cards, ["Health", ":", "OK"], ["lib64"]]
    assert (status, "npu-smi: only" in err) == (1, True)

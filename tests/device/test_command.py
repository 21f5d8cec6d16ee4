"""`npu-emu on`, and `npu-emu info OPERATOR`."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from sarif import loader

import npu_emu
from helpers import ROOT

ON = sys.executable, "-m", "npu_emu", "on"


@pytest.fixture(autouse=True)
def no_inherited_device(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    for variable in "NPU_EMU_COUNTS", "NPU_EMU_CARDS", "NPU_EMU_MEMORY":
        monkeypatch.delenv(variable, raising=False)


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
        (["a2", "train.py"], 127, "Put python in front of a script"),
        (["a2"], 2, "required: COMMAND"),
        (["h100", "true"], 2, "unknown product 'h100'"),
        (["al", "true"], 2, "atlas_training (910), or all"),
        (["a2", "--cards", "0", "true"], 2, "'0' is not a number from 1"),
        (["a2", "--memory", "much", "true"], 2, "'much' is not a size"),
        (["a2", "--unknown", "true"], 2, "--unknown"),
        (["a2,", "true"], 2, "unknown product ''"),
        (["a2", "--find", "sync,bugs", "true"], 2, "'bugs' is neither sync nor float16"),
        (["a2", "--report", "npu.txt", "true"], 2, "must end in .json or .sarif"),
        (["a2", "--report", "absent/npu.json", "true"], 2, "no such directory"),
        (["a2", "--baseline", "absent.json", "true"], 2, "cannot read absent.json: No such file"),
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


MODEL = """
import multiprocessing, os, threading, torch, torch_npu, npu_emu
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4, bias=False) for _ in range(3))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)  # forward
        return x

def train():
    for rows in range(1, 6):
        y = model(torch.ones(rows, 4).bfloat16().npu())
        y.backward(torch.ones(rows, 4).bfloat16().npu())  # backward

def work():
    torch.ones(2).bfloat16().npu().exp()  # child

if __name__ == "__main__":
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    model = Model().bfloat16().npu()
    thread = threading.Thread(target=train)
    thread.start()
    thread.join()
    x = torch.ones(2).npu()
    torch.npu.is_bf16_supported()  # query
    hasattr(torch_npu, "npu_absent"), hasattr(torch_npu, "absent")  # name
    hasattr(torch.ops.npu, "_npu_absent")  # operator
    x.lgamma()  # host
    x.double()  # cast
    x.sum().item()  # wait
    for factor in 1e5, 3e5, 2e5:
        x * factor  # large
    with npu_emu.product("a3"):
        x.bfloat16().cos()
    os._exit(0)
"""
OLD_CARDS = ["atlas_inference", "atlas_training"]


def line_of(comment):
    return MODEL[: MODEL.index(f"# {comment}\n")].count("\n") + 1


def test_one_run_reports_on_every_product(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = Path(os.fsdecode(b"tr\xe4in \xc3\xa9.py"))
    script.write_text(MODEL)
    options = "--find=sync,float16", "--report=npu.json", "--report=npu.sarif"
    status, _, err = command("on", "all", *options, sys.executable, script)
    report = json.loads(Path("npu.json").read_text(encoding="utf-8"))
    assert (status, report["version"], report["status"]) == (3, 1, 0)
    assert list(report["ok"].items()) == [(one, one not in OLD_CARDS) for one in npu_emu.PRODUCTS]
    assert report["calls"]["judged"] > 30
    assert report["peak_memory"] > 0

    def at(comment, *keys):
        location = f"tr\\xe4in é.py:{line_of(comment)}"
        found = [one for one in report["findings"] if one["location"] == location]
        return [tuple(map(one.get, ("kind", *keys))) for one in found]

    assert at("forward", "products", "function", "module", "count", "raised") == [
        ("refused", OLD_CARDS, "forward", "layers.0", 15, False)
    ]
    assert at("forward", "library")[0][1].startswith("torch/nn/modules/linear.py:")
    assert set(at("backward", "function")) == {("refused", "train")}
    assert at("child", "operator", "dtypes") == [("refused", "aten::exp", "bfloat16")]
    assert at("name", "operator", "fails") == [("not_emulated", "npu_absent", False)]
    assert at("operator", "operator") == [("not_emulated", "_npu_absent")]
    assert at("host") + at("cast") + at("wait") == [("cpu_fallback",), ("float64",), ("sync",)]
    assert at("large", "peak", "count") == [("float16", 3e5, 3)]
    assert "aten::cos" not in [one["operator"] for one in report["findings"]]

    assert err.count("Refused on") == 1
    assert f".py:{line_of('query')} (is_bf16_supported)" in err
    verdicts = [line.split(": ")[1:3] for line in err.splitlines()[-4:]]
    assert [(name, text.startswith("ok;")) for name, text in verdicts] == list(report["ok"].items())
    assert "\033" not in err

    records = loader.load_sarif_file("npu.sarif").get_records()
    assert [(one["Code"], one["Line"], one["Severity"] == "error") for one in records] == [
        (one["kind"], int(one["location"].rpartition(":")[2]), one["fails"])
        for one in report["findings"]
    ]
    assert {one["Location"] for one in records} == {"tr%E4in%20%C3%A9.py"}

    # Lines may move. A new function, or a new product, is a new finding.
    for finding in report["findings"]:
        if finding["function"] == "work":
            finding["products"] = ["atlas_training"]
    Path("npu.json").write_text(json.dumps(report))
    script.write_text("\n\n" + MODEL)
    options = "--baseline=npu.json", "--report=npu.json", "--keep-going"
    status, _, err = command("on", "910,310p", *options, sys.executable, script)
    report = json.loads(Path("npu.json").read_bytes())
    assert (status, list(report["ok"].values())) == (3, [True, False])
    new = [one for one in report["findings"] if not one["in_baseline"]]
    assert [(one["function"], one["products"]) for one in new] == [("work", ["atlas_inference"])]


def test_what_was_raised_does_not_fail_the_run(command):
    source = """if True:
        import contextlib, torch
        x = torch.ones(2).bfloat16().npu()
        with contextlib.suppress(RuntimeError):
            x.exp()
        with contextlib.suppress(RuntimeError):
            x.cpu().float().npu() + torch.ones(2)
        with contextlib.suppress(torch.OutOfMemoryError):
            torch.empty(2**20, device="npu")
    """
    status, _, err = command("on", "310p", "--memory=1MiB", sys.executable, "-c", source)
    assert status == 0
    assert "Refused on atlas_inference, and handled by the program (3 calls of 3 operators)" in err
    assert err.endswith("of 1 MiB\n")


def test_a_call_with_two_causes_counts_once(command):
    source = """if True:
        import contextlib, torch, torch_npu, npu_emu
        x, experts = torch.ones(2, 8).half().npu(), torch.zeros(2, 1).long().npu()
        with contextlib.suppress(RuntimeError):
            torch_npu.npu_moe_init_routing_v2(x, experts)
        with contextlib.suppress(RuntimeError), npu_emu.product("310p"):
            npu_emu.dropout(x)
    """
    _, _, err = command("on", "a2,910", sys.executable, "-c", source)
    assert "handled by the program (2 calls of 2 operators)" in " ".join(err.split())


def test_an_ok_that_rests_on_jit_compile_says_so(command, tmp_path):
    source = """if True:
        import torch, torch_npu
        x = torch.ones(2, 32).half().npu()
        torch_npu.npu_swiglu(x.tanh())  # which 910 lacks
        torch.ones(2).double().npu().tanh()
        x[0, :1].view([1] * 9).exp()
    """
    path = tmp_path / "npu.json"
    status, _, err = command("on", "310p,910", "--report", path, sys.executable, "-c", source)
    report = json.loads(path.read_bytes())
    assert (status, list(report["ok"].values())) == (3, [True, False])
    assert [one["operator"] for one in report["findings"]] == ["npu_swiglu"]
    assert [(one["location"], one["products"], one["fails"]) for one in report["in_doubt"]] == [
        ("<string>:5", OLD_CARDS, False),
        ("<string>:6", OLD_CARDS, False),
    ]
    by_dtype, by_rank = (" ".join(paragraph.split()) for paragraph in err.strip().split("\n\n")[:2])
    assert by_dtype.startswith("In doubt on atlas_inference: float64 (1 call) <string>:5 ")
    assert "cannot be larger than 8 dimensions. Fix: That is the answer with jit_" in by_rank


def test_each_product_counts_every_call(command):
    source = """if True:
        import torch
        torch.nn.functional.avg_pool3d(torch.ones(1, 2, 2, 2).npu(), 2)
    """
    _, _, err = command("on", "a2,310p", sys.executable, "-c", source)
    counts = re.findall(r"judged: (\d+), without a rule: (\d+)", err)
    (judged, unchecked), on_310p = [tuple(map(int, pair)) for pair in counts]
    assert on_310p == (judged - 1, unchecked + 1)


def test_hccl_has_a_fix_of_its_own(command):
    source = """if True:
        import torch, torch.distributed as dist
        dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
        dist.all_reduce(torch.ones(2).double().npu())
    """
    status, _, err = command("on", "a2", sys.executable, "-c", source)
    assert status == 1
    assert "Fix: Cast the tensor before it is reduced" in err


def test_a_refusal_that_ends_a_thread_fails_the_run(command, tmp_path):
    source = """if True:
        import threading, torch
        x = torch.ones(2).bfloat16().npu()
        def wrapped():
            try:
                x.sin()
            except RuntimeError as error:
                raise ValueError("a worker failed") from error
        def handled():
            try:
                x.tan()
            except RuntimeError:
                pass
            1 / 0
        for work in lambda: x.exp(), wrapped, torch.compile(lambda: x.cos()), handled:
            threading.Thread(target=work).start()
    """
    path = tmp_path / "npu.json"
    status, _, _ = command("on", "310p", "--report", path, sys.executable, "-c", source)
    failing = {one["operator"] for one in json.loads(path.read_bytes())["findings"] if one["fails"]}
    assert (status, failing) == (3, {"aten::exp", "aten::sin", "aten::cos"})


def test_a_call_while_python_exits_is_reported(command):
    source = """if True:
        import torch
        class Last:
            def __del__(self):
                self.x.exp()
        last = Last()
        last.x = torch.ones(2).bfloat16().npu()
    """
    status, _, err = command("on", "a2,910", sys.executable, "-c", source)
    assert status == 3
    assert "aten::exp(bfloat16)" in err


def test_a_crash_keeps_the_report(command):
    source = """if True:
        import os, torch
        untouched = [torch.empty(2**30, dtype=torch.int8, device="npu") for _ in range(33)]
        torch.ones(2).bfloat16().npu().exp()
        os.kill(os.getpid(), 9)
    """
    status, _, err = command("on", "a2,910", sys.executable, "-c", source)
    assert status == 137
    assert "Refused on atlas_training: memory" in err
    assert "<string>:4 in <module>: aten::exp(bfloat16)" in err


def test_a_bfloat16_transformer_reads_as_one_cause(command):
    source = """if True:
        import torch, transformers
        sizes = dict(hidden_size=32, intermediate_size=32, num_attention_heads=2, vocab_size=16)
        config = transformers.LlamaConfig(num_hidden_layers=2, **sizes)
        model = transformers.LlamaForCausalLM(config)
        tokens = torch.ones(1, 8, dtype=torch.long).npu()
        model.bfloat16().npu()(tokens, labels=tokens).loss.backward()
    """
    status, _, err = command("on", "all", sys.executable, "-c", source)
    report = err[err.index("Refused on") :]
    assert (status, report.count("Refused on")) == (3, 1)
    assert len(report.splitlines()) <= 24
    assert "in model.embed_tokens (Embedding) at transformers/models/llama/" in report


def test_a_compiled_call_has_its_own_line_and_module(command, tmp_path, monkeypatch):
    source = """if True:
        import torch
        class Inner(torch.nn.Module):
            def forward(self, x):
                y = x.exp()
                return y.sin()
        model = torch.nn.Sequential(torch.nn.Identity(), torch.nn.Sequential(Inner()))
        torch.compile(model, fullgraph=True)(torch.ones(2).bfloat16().npu())
    """
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(source)
    status, _, err = command("on", "a2,910", sys.executable, "model.py")
    assert status == 3
    assert "model.py:5 in forward: aten::exp(bfloat16)\n    in 1.0 (Inner)\n" in err
    assert "model.py:6 in forward: aten::sin(bfloat16)" in err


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


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(command, monkeypatch, no_color, is_coloured):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True, raising=False)
    assert ("\033[" in command("on", "a2", "true")[2]) == is_coloured


def test_check_judges_npu_tensors():
    layer = torch.nn.Sequential(torch.nn.Linear(4, 4)).bfloat16().npu()
    report = npu_emu.check(lambda: layer(torch.ones(2, 4).bfloat16().npu()).sum().backward())
    assert [one for one in npu_emu.PRODUCTS if not report.ok(one)] == OLD_CARDS
    assert (report.findings[0].module, report.findings[0].products) == ("0", OLD_CARDS)
    assert report.calls["judged"] >= len(report.findings) > 2
    assert str(report).count("Refused on") == 1
    assert "refused at test_command.py" in repr(report)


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
        ("view", "has no dtype rule"),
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

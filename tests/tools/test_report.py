"""What the report of `npu-emu on` holds, and how it reads."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from sarif import loader

import npu_emu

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
    assert at("name", "operator", "fails") == [("unknown_name", "npu_absent", False)]
    assert [(one["operator"], one["doubt"]) for one in report["in_doubt"]] == [
        ("_npu_absent", "missing_name")
    ]
    assert at("host") + at("cast") + at("wait") == [("cpu_fallback",), ("float64",), ("sync",)]
    assert at("large", "peak", "count") == [("float16", 3e5, 3)]
    assert "aten::cos" not in [one["operator"] for one in report["findings"]]

    assert err.count("Refused on") == 1
    assert f".py:{line_of('query')} (is_bf16_supported)" in err
    verdicts = [line.split(": ")[1:3] for line in err.splitlines()[-5:]]
    assert [(name, text.startswith("in doubt (")) for name, text in verdicts] == list(
        report["ok"].items()
    )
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


def test_a_call_with_two_causes_counts_once(command):
    source = """if True:
        import contextlib, torch, torch_npu, npu_emu
        x, experts = torch.ones(2, 8).half().npu(), torch.zeros(2, 1).long().npu()
        with contextlib.suppress(RuntimeError):
            torch_npu.npu_moe_init_routing_v2(x, experts)
        with contextlib.suppress(RuntimeError), npu_emu.product("310p"):
            npu_emu.dropout(x)
    """
    _, _, err = command("on", "a2,910", "--allow-handled", sys.executable, "-c", source)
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
    assert "cannot be larger than 8 dimensions. That is the answer with jit_" in by_rank
    assert "atlas_inference: in doubt (2 calls that only jit_compile=True lets through);" in err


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
    assert "model.py:5 in forward: aten::exp(bfloat16)\n    in model.1.0 (Inner)\n" in err
    assert "model.py:6 in forward: aten::sin(bfloat16)" in err


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(command, monkeypatch, no_color, is_coloured):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True, raising=False)
    assert ("\033[" in command("on", "a2", "true")[2]) == is_coloured


def test_keep_going_is_advised_only_where_it_helps(judge):
    assert (
        "--keep-going" in judge("310p", "import torch\ntorch.ones(2).bfloat16().npu().exp()").text
    )
    mixed = judge(
        "a2",
        "import torch\nhasattr(torch.npu, 'stress_detect')\ntorch.ones(2).npu() + torch.ones(2)",
    )
    assert "--keep-going" not in mixed.text
    # The probe is told of, but the cause of the failure comes last.
    assert mixed.text.index("In doubt on atlas_a2: torch.npu.stress_detect") < mixed.text.index(
        "Refused on"
    )


def test_a_question_for_the_capability_names_the_variable(judge):
    run = judge("a2", "import torch\ntorch.ones(1).npu() + 1\ntorch.npu.get_device_capability()[0]")
    assert [finding["kind"] for finding in run.report["findings"]] == ["capability"]
    assert "set TORCH_NPU_DEVICE_CAPABILITY=8.0" in run.text

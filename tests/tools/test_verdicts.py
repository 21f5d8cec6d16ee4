"""Each verdict, by each of the four ways, and the runs that must not pass as ok."""

import os
import re
import signal
from pathlib import Path

import pytest

import npu_emu
from helpers import output_of, run_python

START = """
import contextlib, torch, torch_npu

def main():
    x = torch.empty(2, 32, dtype=torch.half, device="npu")
"""
OK, DOUBT, REFUSED, GAP, EMPTY = "ok", "in doubt", "REFUSED", "not emulated", "not judged"
# Each program's verdicts on A2, A3, 950, 310P and 910, and the status of `npu-emu on`.
PROGRAMS = {
    "mixed": (
        "torch_npu.npu_swiglu(x); torch.dropout(x, 0.5, True)",
        [OK, OK, OK, DOUBT, REFUSED],
        3,
    ),
    "swallowed": ("with contextlib.suppress(Exception): x + torch.ones(32)", [REFUSED] * 5, 3),
    "probing": ("x.exp(); hasattr(torch.npu, 'stress_detect')", [DOUBT] * 5, 0),
    "float8": ("x.to(torch.float8_e5m2fnuz)", [GAP] * 5, 3),
    "empty": ("hasattr(torch.npu, 'stress_detect')", [EMPTY] * 5, 4),
}


def verdicts_in(text):
    return re.findall(rf"^npu-emu: atlas_\w+: ({OK}|{DOUBT}|{REFUSED}|{GAP}|{EMPTY})", text, re.M)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_four_ways_agree(name, judge, command):
    body, verdicts, status = PROGRAMS[name]
    Path("program.py").write_text(f"{START}    {body}\n")
    run = judge("all", "import program\nprogram.main()")
    assert (run.status, run.verdicts) == (status, verdicts)
    assert list(run.report["ok"].values()) == [one in (OK, DOUBT) for one in verdicts]

    checked, _, err = command("check", "main.py")
    assert (checked, verdicts_in(err)) == (status, verdicts)

    source = "import npu_emu\nnpu_emu.install_torch_npu(device=True)\nimport program\n"
    assert (
        verdicts_in(output_of(run_python("-c", source + "print(npu_emu.check(program.main))")))
        == verdicts
    )

    # During collection, since a test that passes may expect a refusal.
    Path("test_it.py").write_text("import program\nprogram.main()\ndef test(): pass")
    products = (f"--npu-product={product}" for product in npu_emu.PRODUCTS)
    session = run_python("-m", "pytest", "--npu-device", *products)
    assert (session.returncode, verdicts_in(session.stdout)) == (min(status, 1), verdicts)


BFLOAT16 = "import torch\nx = torch.ones(2).bfloat16().npu()\ntorch.ones(2).npu().exp()\n"
SWALLOWING = """
import contextlib, threading, torch, torch_npu
x = torch.ones(2).bfloat16().npu()
threading.Thread(target=x.exp).start()
for attempt in (
    x.sin,
    lambda: torch.ones(2).npu() + torch.ones(2),
    lambda: torch.empty(2**20, device="npu"),
    lambda: torch_npu.optim.NpuFusedSGD([x], foreach=True),
    lambda: torch.npu.set_option({"jitCompile": "on"}),
    lambda: torch.ones(2).npu().to_sparse(),
    lambda: torch_npu.npu_swiglu(torch.ones(2, 2)),
    lambda: x.to("npu:9"),
    lambda: torch.rand(2, device="npu", generator=torch.Generator()),
):
    with contextlib.suppress(Exception):
        attempt()
"""


def test_whatever_was_raised_fails_the_run(judge):
    run = judge("310p", SWALLOWING, "--memory=1MiB")
    failing = {one["operator"] for one in run.report["findings"] if one["fails"]}
    assert (run.status, run.verdicts) == (3, [REFUSED])
    assert failing == {
        "aten::exp",
        "aten::sin",
        "aten::add",
        "memory",
        "NpuFusedSGD",
        "set_option",
        "npu_swiglu",
        "card",
        "generator",
        "sparse tensors",
    }
    assert "pass --allow-handled" in run.text

    run = judge("310p,a2", SWALLOWING, "--memory=1MiB", "--allow-handled")
    assert (run.status, run.verdicts) == (0, [DOUBT, DOUBT])
    assert [one["doubts"] for one in run.report["verdicts"].values()] == [
        {"forgiven": 1},
        {"forgiven": 1, "other_path": 2},
    ]


def test_a_death_behind_a_pipe(judge):
    run = judge("310p", BFLOAT16 + "x.exp()", through=["sh", "-c", '"$@" 2>&1 | cat', "sh"])
    assert (run.status, run.report["status"], run.verdicts) == (3, 0, [REFUSED])


def test_a_product_that_the_program_selects_gets_a_line(judge):
    source = "import npu_emu\nnpu_emu.set_product('910')\ntry: x.exp()\nexcept RuntimeError: pass"
    run = judge("a2", BFLOAT16 + source)
    assert (run.status, run.verdicts, run.report["ok"]) == (3, [OK, REFUSED], {"atlas_a2": True})


FOLDER = "import glob, os\nfolder = os.environ['NPU_EMU_PATH'].split(':')[-1]\n"
LOSSES = {
    "full disk": "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\nx.exp()",
    "removed file": FOLDER + "x.exp()\n*_, = map(os.remove, glob.glob(folder + '/*.finding'))",
    "damaged file": FOLDER + "x.exp()\nos.truncate(glob.glob(folder + '/*.finding')[0], 40)",
    "removed folder": FOLDER + "import shutil\nshutil.rmtree(folder)\nx.exp()",
    "error in the collector": "import npu_emu._report.collector as c\n"
    "c.current_place = lambda: c.current_place()\n"
    "try: x.exp()\nexcept RecursionError: pass",
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_lost_finding(name, judge):
    run = judge("a2,310p", BFLOAT16 + LOSSES[name], "--allow-empty")
    assert (run.status, run.report["status"], run.verdicts) == (4, 0, [EMPTY, EMPTY])
    assert "not judged (part of the run was lost)" in run.text


def test_a_process_that_outlives_the_command(judge, monkeypatch):
    monkeypatch.setattr("npu_emu._cli.leftovers._PATIENCE", 0.2)
    source = "import os, time, torch\nif child := os.fork():\n print(child)\nelse:\n time.sleep(60)"
    run = judge("a2", source, "--allow-empty")
    os.kill(int(run.out), signal.SIGKILL)
    assert (run.status, run.verdicts) == (4, [EMPTY])
    assert f"Process {int(run.out)} has the device, and outlived the command" in run.text


def test_a_process_that_the_command_started_last_is_waited_for(judge, monkeypatch):
    monkeypatch.setattr("npu_emu._cli.leftovers._PATIENCE", 100)
    run = judge("a2,310p", BFLOAT16 + "x.exp()", through=["sh", "-c", '"$@" &', "sh"])
    assert (run.status, run.verdicts) == (3, [OK, REFUSED])


def test_pytest_waits_for_a_child_that_is_still_starting(pytester):
    pytester.makepyfile(child=BFLOAT16 + "x.exp()")
    pytester.makepyfile(
        "import subprocess, sys\ndef test(): subprocess.Popen([sys.executable, 'child.py'])"
    )
    pytester.makeconftest("from npu_emu._cli import leftovers\nleftovers._PATIENCE = 100")
    result = pytester.runpytest_subprocess("--npu-device", "--npu-product=a2, 310p")
    assert (result.ret, verdicts_in(result.stdout.str())[1]) == (1, REFUSED)


def test_a_relative_folder_for_temporary_files(judge, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", ".")
    assert judge("a2,310p", "import os\nos.chdir('/')\n" + BFLOAT16 + "x.exp()").verdicts == [
        OK,
        REFUSED,
    ]


@pytest.mark.parametrize(
    "launcher",
    ['exec env -i PYTHONPATH="$PYTHONPATH" "$@"', 'PYTHONPATH=. exec "$@"'],
    ids=["only PYTHONPATH", "other PYTHONPATH"],
)
def test_a_launcher_that_changes_the_environment(launcher, judge):
    source = "print(torch.npu.get_device_name(), torch.npu.device_count())\nx.exp()"
    run = judge(
        "910,310p",
        "import torch_npu\n" + BFLOAT16 + source,
        "--cards=3",
        through=["sh", "-c", launcher, "sh"],
    )
    assert (run.out, run.verdicts) == ("Ascend910A 3\n", [REFUSED, REFUSED])


RANKS = """
import os, torch, torch.distributed as dist
rank = int(os.fork() == 0)
dist.init_process_group("hccl", init_method=f"file://{os.getcwd()}/store", rank=rank, world_size=2)
dist.all_reduce(torch.ones(2, device=f"npu:{rank}"))
dist.all_reduce(torch.ones(2, device="npu:0"), group=dist.new_group())
dist.barrier()
os._exit(0) if rank else os.wait()
"""


def test_two_ranks_on_one_card(judge):
    run = judge("a2", RANKS)
    assert (run.status, run.report["verdicts"]["atlas_a2"]["doubts"]) == (0, {"shared_card": 1})
    assert [one["location"] for one in run.report["in_doubt"]] == ["main.py:6"]


def test_bfloat16_autocast_is_told_as_another_path(judge):
    source = """import torch
x = torch.ones(2, 2).npu()
with torch.autocast("npu", dtype=torch.float16):
    x @ x
with torch.autocast("npu", dtype=torch.bfloat16):
    torch.compile(torch.mm, backend="aot_eager")(x, x)
    print((x @ x).dtype)
"""
    on_a2 = judge("a2,310p", source)
    assert "autocast, as at main.py:6. On atlas_inference, torch would warn" in on_a2.text
    on_310p = judge("310p,a2", source)
    assert (on_310p.out, on_310p.report["card_queries"]) == ("torch.float32\n", [])

import gc
import json
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest
import torch

import npu_emu
from npu_emu._cli.main import main

# The workers take every core, so threads of their own would only wait for each other. A test of
# threading takes the `threads` fixture.
if os.environ.get("PYTEST_XDIST_WORKER"):
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    torch.set_num_threads(int(os.environ.setdefault("OMP_NUM_THREADS", "1")))

# Opting in lasts for the process, so the device's tests get one of their own.
if os.environ.get("NPU_EMU_TEST_DEVICE"):
    npu_emu.install_torch_npu(device=True)
collect_ignore = [] if hasattr(torch, "npu") else ["device"]

pytest.register_assert_rewrite("helpers")

from helpers import reseed  # noqa: E402

# Programs that tests start may use the helpers too.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [os.environ.get("PYTHONPATH"), os.path.dirname(__file__)])
)

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    """The garbage collector would walk torch's and op_db's objects again and again."""
    gc.freeze()
    gc.set_threshold(200_000, 50, 100)


def pytest_terminal_summary(terminalreporter):
    if collect_ignore:
        terminalreporter.line(
            "tests/device was left out, since it needs a process of its own. `make test` runs it, "
            "as does: NPU_EMU_TEST_DEVICE=1 pytest tests/device"
        )


@pytest.fixture(scope="session", autouse=True)
def fresh_inductor_cache():
    """Inductor's cache knows nothing of our C++, so an old one could hide a change."""
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = directory
        yield


@pytest.fixture(autouse=True)
def known_state(request):
    """A test of an OpInfo starts on the first product that has its operator."""
    reseed(0)
    info = getattr(getattr(request.node, "callspec", None), "params", {}).get("info")
    npu_emu.set_product(info.products[0] if info and info.products else "atlas_a2")


@pytest.fixture
def command(monkeypatch, capfd):
    """Runs `npu-emu` in this process, which spares an import of torch."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["npu-emu", *map(str, words)])
        try:
            status = main()
        except SystemExit as request:
            status = request.code
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def judge(command, tmp_path, monkeypatch):
    """Runs a program as main.py under `npu-emu on`, with a launcher in front if one is given."""
    monkeypatch.chdir(tmp_path)

    def run(products, source, *options, through=()):
        Path("main.py").write_text(source)
        words = "--report=npu.json", *options, *through, sys.executable, "main.py"
        status, out, err = command("on", products, *words)
        report = json.loads(Path("npu.json").read_bytes())
        verdicts = [one["verdict"] for one in report["verdicts"].values()]
        text = " ".join(err.split())
        return SimpleNamespace(status=status, out=out, text=text, report=report, verdicts=verdicts)

    return run


@pytest.fixture
def fresh_compiler():
    torch.compiler.reset()


@pytest.fixture
def traced_attention_dropout():
    """torch 2.9 breaks the graph where npu_fusion_attention reads its seed."""
    with torch._dynamo.config.patch(capture_scalar_outputs=torch.__version__ < "2.10"):
        yield


@pytest.fixture(params=[1, 2, 5], ids=lambda count: f"{count}threads")
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)

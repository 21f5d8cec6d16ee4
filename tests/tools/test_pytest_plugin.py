"""The plugin as another project meets it: found by its entry point, in a process of its own."""

import json
import re
import sys
from pathlib import Path

import pytest

from helpers import ROOT

SUITE = """
import npu_emu, pytest

def test_all(npu_product):
    assert npu_emu.get_product() == npu_product

@pytest.fixture(autouse=True)
def built_on():
    return npu_emu.get_product()

@pytest.mark.npu_products("a2", "310p")
def test_two(request, built_on):
    assert built_on in ("atlas_a2", "atlas_inference")
    assert request.node.name == f"test_two[{built_on}]" == f"test_two[{npu_emu.get_product()}]"

def test_default():
    assert npu_emu.get_product() == "atlas_a2"
"""


@pytest.mark.parametrize(
    ("options", "outcomes"),
    [
        ([], {"passed": 8}),
        (["--npu-product", "310P3"], {"passed": 3}),
        (["--npu-product=910", "--npu-product=a3"], {"passed": 3, "skipped": 1}),
    ],
)
def test_the_fixture_the_marker_and_the_option(pytester, options, outcomes):
    pytester.makepyfile(SUITE)
    pytester.runpytest_subprocess("--strict-markers", *options).assert_outcomes(**outcomes)


CASES = """
import npu_emu, pytest, unittest

class Test(unittest.TestCase):
    def setUp(self):
        self.built_on = npu_emu.get_product()

    @pytest.mark.npu_products("310p")
    def test_one(self):
        assert self.built_on == npu_emu.get_product() == "atlas_inference"

    @pytest.mark.npu_products("a2", "310p")
    def test_two(self):
        pass
"""


def test_a_unittest_case_takes_one_product(pytester):
    pytester.makepyfile(CASES)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*atlas_a2, atlas_inference. Run it once for each*"])


ON_THE_DEVICE = """
import npu_emu, pytest, torch, torch_npu

@pytest.fixture(scope="module")
def x():
    return torch.ones(2, 2, dtype=torch.bfloat16).npu()

def test_product(x, request):
    assert request.node.name == f"test_product[{npu_emu.get_product()}]"
    x.mm(x)

def test_cast():
    torch.ones(1).npu().double()
"""


def test_the_device_under_xdist(pytester):
    pytester.makepyfile(test_it=ON_THE_DEVICE)
    products = "--npu-product=a2", "--npu-product=310p"
    result = pytester.runpytest_subprocess("--npu-device", *products, "--numprocesses=1")
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(
        [
            "*= npu_emu =*",
            "A cast to float64 gives float32 (2 calls)",
            "    hit by test_it.py::test_cast[[]atlas_a2]",
            "Refused on atlas_inference: bfloat16 (1 call, raised)",
            "  test_it.py:9 in test_product: aten::mm(bfloat16, bfloat16)",
            "    hit by test_it.py::test_product[[]atlas_inference]",
            "npu-emu: atlas_inference: REFUSED (1 cause), and the command failed*",
        ]
    )


def test_a_refusal_outside_the_tests_fails_the_session(pytester):
    pytester.makepyfile("import torch\nx = torch.ones(2).bfloat16().npu().exp()\ndef test(): pass")
    result = pytester.runpytest_subprocess("--npu-device", "--npu-product=a2", "--npu-product=910")
    result.assert_outcomes(passed=2)
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["npu-emu: atlas_training: REFUSED*"])


def test_a_session_that_judges_nothing_fails(pytester):
    pytester.makepyfile("import torch\ndef test(): torch.ones(2).exp()")
    result = pytester.runpytest_subprocess("--npu-device")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["*--npu-allow-empty*", "npu-emu: atlas_a2: not judged*"])
    for option in "--npu-allow-empty", "--collect-only":
        assert pytester.runpytest_subprocess("--npu-device", option).ret == pytest.ExitCode.OK


EXPECTING = """
import contextlib, os, threading, pytest, torch
from unittest import mock

x = torch.ones(2).bfloat16().npu()
with contextlib.suppress(RuntimeError):
    x.sin()

def refused(name):
    with pytest.raises(RuntimeError):
        getattr(x, name)()

def test_own_thread():
    with mock.patch.dict(os.environ, clear=True):
        refused("exp")
    refused("cos")

def test_backward():
    y = torch.ones(2).npu().requires_grad_()
    y.register_hook(lambda _: x.log())
    with pytest.raises(RuntimeError):
        y.sum().backward()

def test_other_thread():
    thread = threading.Thread(target=refused, args=["tan"])
    thread.start()
    thread.join()

def test_skipped():
    refused("cos")
    pytest.skip()

@pytest.mark.xfail
def test_known():
    x.sqrt()
"""


def test_only_a_passed_tests_own_refusals_are_expected(pytester, command):
    pytester.makepyfile(test_it=EXPECTING)
    status, _, _ = command("on", "310p", "--report=npu.json", sys.executable, "-m", "pytest")
    findings = json.loads(Path("npu.json").read_bytes())["findings"]
    assert status == 3
    assert [(one["operator"].removeprefix("aten::"), one["fails"]) for one in findings] == [
        ("sin", True),
        ("exp", False),
        ("cos", False),
        ("log", False),
        ("tan", True),
        ("cos", True),
        ("sqrt", True),
    ]


EVERYWHERE = """
import concurrent.futures, os, npu_emu, torch_npu

def test(request):
    with concurrent.futures.ThreadPoolExecutor() as pool:
        on_a_thread = pool.submit(npu_emu.get_product).result()
    assert request.node.name == f"test[{npu_emu.get_product()}]" == f"test[{on_a_thread}]"
    assert os.environ["NPU_EMU_PRODUCT"] == on_a_thread
"""


@pytest.mark.parametrize(
    ("name", "autoloads"),
    [("npu_emu", False), ("_npu_emu_pytest", False), ("_npu_emu_pytest", True)],
)
def test_a_conftest_may_name_it(pytester, monkeypatch, name, autoloads):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "" if autoloads else "1")
    monkeypatch.setenv("NPU_EMU_PRODUCT", "a3")
    pytester.makeconftest(f"pytest_plugins = [{name!r}]")
    pytester.makepyfile(EVERYWHERE)
    options = "--npu-emulate", "--npu-product=310p", "--npu-product=910"
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=2)


def test_an_unknown_product(pytester):
    result = pytester.runpytest_subprocess("--npu-product=h100")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*unknown product 'h100'*"])


def test_unused_it_imports_no_torch(pytester):
    pytester.makepyfile(
        "import sys\n"
        "def test(): assert '_npu_emu_pytest' in sys.modules and 'torch' not in sys.modules"
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


def test_the_walkthrough_in_the_docs(pytester):
    page = (ROOT / "docs/replacing-mocks.md").read_text()
    files = dict(re.findall(r"```py\n# (\w+)\.py\n(.*?)```", page, re.DOTALL))
    pytester.makepyfile(layers=files["layers"], test_layers=files["test_layers"])
    pytester.makeconftest("import torch_npu")
    assert pytester.runpytest_subprocess().ret != 0
    result = pytester.runpytest_subprocess("--npu-emulate")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*Tensor bias not implemented for DT_FLOAT16*"])
    pytester.makepyfile(layers=files["layers"].replace("bias=bias, ", "").rstrip() + " + bias")
    pytester.runpytest_subprocess("--npu-emulate").assert_outcomes(passed=2)

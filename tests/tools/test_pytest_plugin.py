"""The plugin as another project meets it: found by its entry point, in a process of its own."""

import re

import pytest

from helpers import ROOT

SUITE = """
import npu_emu, pytest

def test_all(npu_product):
    assert npu_emu.get_product() == npu_product

@pytest.mark.npu_products("a2", "310p")
def test_two():
    assert npu_emu.get_product() in ("atlas_a2", "atlas_inference")

def test_default():
    assert npu_emu.get_product() == "atlas_a2"
"""


@pytest.mark.parametrize(
    ("options", "outcomes"),
    [
        ([], {"passed": 7}),
        (["--npu-product", "310P3"], {"passed": 3}),
        (["--npu-product=910", "--npu-product=a3"], {"passed": 3, "skipped": 1}),
    ],
)
def test_the_fixture_the_marker_and_the_option(pytester, options, outcomes):
    pytester.makepyfile(SUITE)
    pytester.runpytest_subprocess("--strict-markers", *options).assert_outcomes(**outcomes)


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

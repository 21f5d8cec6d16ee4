"""vllm-ascend's own unit tests run without their mock, and each failure has a known cause."""

import os
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from libraries.environments import ENVIRONMENTS, python_of
from libraries.serving import ONLY_LOOPBACK, VARIABLES

pytestmark = pytest.mark.vllm

# These tests need other hosts, or change the host's processes.
LEFT_OUT = "distributed", "kv_offload", "model_loader", "_tools", "*test_cpu_binding.py"
# pytest would also load the plugins of our own environment, which do not fit the pinned releases.
PLUGINS = "pytest_mock", "pytest_timeout", "pytest_asyncio.plugin"
CAUSES = {
    "a config.json from the hub": r"Invalid repository ID or local directory",
    "Triton is not installed": r"'function' object is not subscriptable",
    "the plugin's compiled operators": r"'_C_ascend' object has no attribute",
    "a function that we lack": r"npu_moe_distribute_dispatch|enable_dispatch_v2|torch_npu\.atb is"
    r"|npu_kronecker_quant is not emulated",
}


def outcome_of(case):
    if case.find("skipped") is not None:
        return "skipped"
    problem = next((one for one in case if one.tag in ("failure", "error")), None)
    if problem is None:
        return "passed"
    text = f"{problem.get('message')} {problem.text}"
    return next((cause for cause in CAUSES if re.search(CAUSES[cause], text)), text)


def test_the_plugins_unit_tests(tmp_path):
    (package,) = (ENVIRONMENTS / "vllm_a2").glob("lib/*/site-packages/vllm_ascend")
    shutil.copytree(ENVIRONMENTS / "vllm_source/tests", tmp_path / "tests")
    (tmp_path / "vllm_ascend").symlink_to(package)  # some tests read its files
    command = [*ONLY_LOOPBACK, "npu-emu", "on", "a2", python_of("vllm_a2"), "-m", "pytest"]
    command += ["-q", "--tb=short", "--timeout=120", "--junitxml=results.xml", "tests/ut"]
    command += [f"-p{plugin}" for plugin in PLUGINS]
    command += [f"--ignore-glob=*/ut/{name}" for name in LEFT_OUT]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": ""}
    subprocess.run(command, cwd=tmp_path, env=os.environ | VARIABLES | variables, timeout=1200)
    outcomes = Counter(
        map(outcome_of, ElementTree.parse(tmp_path / "results.xml").iter("testcase"))
    )
    assert outcomes == {
        "passed": 1463,
        "skipped": 264,
        **dict(zip(CAUSES, [322, 32, 3, 20], strict=True)),
    }

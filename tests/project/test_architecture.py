"""Each room uses only what docs/architecture.md allows it."""

import ast
import re
from importlib.util import resolve_name

import pytest

from helpers import ROOT

BELOW_OPERATORS = {"kernels", "rules", "dispatch", "ops/support"}
NATIVE = {
    "kernels": set(),
    "rules": set(),
    "dispatch": {"rules"},
    "ops/support": {"kernels", "rules", "dispatch"},
    "ops/core": BELOW_OPERATORS,
    "ops/npu": BELOW_OPERATORS,
    "ops/mobile": BELOW_OPERATORS,
    "device": {"rules", "dispatch", "ops/support"},
    "capi": {"rules", "dispatch", "acl", "aclnn", "aclnnop"},
}
BASE = {"_torch", "_core"}
PYTHON = {
    "_torch": set(),
    "_core": {"_torch", "_C"},
    "nn": BASE,
    "onert": BASE,
    "nnapi": BASE,
    "torch_npu": BASE,
    "_report": BASE,
    "_emulation": BASE | {"torch_npu", "_report"},
    "_site": BASE | {"torch_npu", "_report", "_emulation"},
    "_tools": BASE | {"torch_npu", "_report", "_emulation"},
}
PACKAGE = ROOT / "torch_ext/npu_emu"


def room_of(header):
    return re.match(r"(ops/)?\w+", header)[0]


def rooms_imported_by(file):
    package = ".".join(file.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
            yield from (name.split(".")[1] for name in names if name.startswith("npu_emu."))


def test_every_native_room_is_listed():
    files = (path.relative_to(ROOT / "csrc") for path in ROOT.glob("csrc/*/**/*.cpp"))
    assert {room_of(str(path)) for path in files} == set(NATIVE)


@pytest.mark.parametrize("room", NATIVE)
def test_native_includes(room):
    files = [*ROOT.glob(f"csrc/{room}/**/*.h"), *ROOT.glob(f"csrc/{room}/**/*.cpp")]
    headers = re.findall(r'#include "(.*)"', "".join(file.read_text() for file in files))
    assert set(map(room_of, headers)) - {room} <= NATIVE[room]


@pytest.mark.parametrize("room", PYTHON)
def test_python_imports(room):
    files = [*PACKAGE.glob(f"{room}/**/*.py"), *PACKAGE.glob(f"{room}.py")]
    assert files
    assert {used for file in files for used in rooms_imported_by(file)} - {room} <= PYTHON[room]

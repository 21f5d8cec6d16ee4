"""Each folder uses only what docs/architecture.md allows it, and the Python has no circle."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from helpers import ROOT

BELOW_OPERATORS = {"kernels", "rules", "judge", "dispatch", "ops/support"}
NATIVE = {
    "kernels": set(),
    "rules": set(),
    "judge": {"rules"},
    "dispatch": {"rules", "judge"},
    "ops/support": BELOW_OPERATORS,
    "ops/core": BELOW_OPERATORS,
    "ops/npu": BELOW_OPERATORS,
    "ops/mobile": BELOW_OPERATORS,
    "ops/stored": {"dispatch"},
    "device": {"rules", "judge", "dispatch", "ops/support"},
    "capi": {"rules", "judge", "dispatch", "acl", "aclnn", "aclnnop"},
    "python": {"rules", "judge", "dispatch", "device", "ops/support", "ops/mobile"},
}
BASE = {"_C", "_torch", "_core"}
PYTHON = {
    "_torch": set(),
    "_core": BASE,
    "nn": BASE,
    "onert": BASE,
    "nnapi": BASE,
    "torch_npu": BASE,
    "_emulation": BASE,
    "_report": BASE | {"_emulation"},
    "_device": BASE | {"torch_npu", "_report"},
    "_cli": BASE | {"torch_npu", "_report", "_device"},
}
PACKAGE = ROOT / "torch_ext/npu_emu"
SITE = PACKAGE / "_device/site"


def folder_of(header):
    return re.match(r"(ops/)?\w+", header)[0]


def native_files():
    return [path for path in ROOT.glob("csrc/*/**/*") if path.suffix in (".h", ".cpp")]


@pytest.mark.parametrize("file", native_files(), ids=lambda file: file.name)
def test_native_includes(file):
    folder = folder_of(str(file.relative_to(ROOT / "csrc")))
    headers = re.findall(r'#include "(.*)"', file.read_text())
    assert set(map(folder_of, headers)) - {folder} <= NATIVE[folder]


def module_name(file):
    """The packages under site/ are top-level ones."""
    parts = file.with_suffix("").relative_to(SITE if SITE in file.parents else PACKAGE.parent).parts
    return ".".join(parts).removesuffix(".__init__")


FILES = {module_name(file): file for file in PACKAGE.glob("**/*.py")}


def names_imported_by(module):
    """By either statement, anywhere in the file, or by a call of import_module."""
    package = module if FILES[module].name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(FILES[module].read_bytes())):
        match node:
            case ast.Import():
                yield from (alias.name for alias in node.names)
            case ast.ImportFrom():
                origin = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{origin}.{alias.name}" for alias in node.names)
            case ast.Call(ast.Attribute(attr="import_module"), [ast.Constant(name)]):
                yield name


def modules_imported_by(module):
    for name in names_imported_by(module):
        while name and name not in FILES and name != "npu_emu._C":
            name = name.rpartition(".")[0]
        if name:
            yield name


def python_folder_of(module):
    return [*module.split("."), "__init__"][1] if module.startswith("npu_emu") else "_device"


@pytest.mark.parametrize("module", sorted(FILES.keys() - {"npu_emu", "npu_emu.__main__"}))
def test_python_imports(module):
    folder = python_folder_of(module)
    assert set(map(python_folder_of, modules_imported_by(module))) - {folder} <= PYTHON[folder]


def test_the_python_has_no_circle():
    graph = {module: set(modules_imported_by(module)) for module in FILES}
    order = list(TopologicalSorter(graph).static_order())
    steps = ["npu_emu._device.registering", "torch_npu", "npu_emu._device.opting_in"]
    assert sorted(steps, key=order.index) == steps


def test_the_core_operators_are_in_plain_sight():
    (file,) = (one for one in native_files() if "\nTORCH_LIBRARY(npu_emu," in one.read_text())
    readme, block = (ROOT / "README.md").read_text(), file.read_text()
    assert str(file.relative_to(ROOT)) in readme
    for name in "quantize_per_channel", "dropout_do_mask", "fill_":
        assert re.search(rf'"{name}[.(]', block)
        assert f"`{name}`" in readme

"""Writes the files that follow from the operators' declarations: `make generated`."""

import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import torch

import npu_emu
from npu_emu import _C
from npu_emu._tools.tables import support_table

ROOT = Path(__file__).resolve().parents[2]
STUB = ROOT / "torch_ext/npu_emu/torch_npu/__init__.pyi"
MATRIX = ROOT / "docs/support-matrix.md"
INTERFACE = ROOT / "tests/public_interface.txt"


def ruff(source, *command):
    arguments = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", STUB]
    return subprocess.check_output(arguments, input=source, encoding="utf-8", cwd=ROOT)


def docstring(text):
    escaped = text.replace("\\", "\\\\").replace('"""', r"\"\"\"")
    # A space keeps a quote in the text from joining ours. ruff drops it elsewhere.
    lines = f'"""{escaped} """'.splitlines()
    wrapped = "\n".join(textwrap.fill(line, 96, break_on_hyphens=False) for line in lines)
    if "\n" in wrapped:
        wrapped = wrapped.removesuffix('"""').rstrip() + '\n"""'
    return textwrap.indent(wrapped, "    ")


def declaration(name, value):
    if inspect.isfunction(value):
        signature = str(inspect.signature(value)).replace("collections.abc.", "")
        signature = re.sub(r"\bbool\b", "builtins.bool", signature)  # torch_npu has a bool too
        return f"def {name}{signature}:\n{docstring(inspect.getdoc(value))}"
    return f"{name}: {inspect.formatannotation(type(value))}"


def import_of(name, value):
    """Modules and classes have a source file, which type checkers can read."""
    if inspect.ismodule(value):
        parent, _, original = value.__name__.rpartition(".")
    else:
        parent, original = value.__module__, value.__name__
    return f"from {parent} import {original} as {name}"


def stub(module=npu_emu.torch_npu):
    imports = ["import builtins", "from collections.abc import Sequence", "import torch"]
    declarations = []
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value) or inspect.isclass(value):
            imports.append(import_of(name, value))
        else:
            declarations.append(declaration(name, value))
    header = ["# Written by `make generated`. Do not edit.", f'"""{module.__doc__}"""']
    source = "\n".join([*header, *imports, f"__all__ = {module.__all__}", *declarations, ""])
    return ruff(ruff(source, "check", "--fix-only", "--select", "F401,I,RUF022"), "format")


def matrix():
    table = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- /table -->)", re.DOTALL)
    before, after = table.split(MATRIX.read_text())
    return f"{before}{support_table()}\n{after}"


def bare_signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def describe(name, value):
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from describe(f"{name}.{member}", getattr(value, member))
        return
    yield f"{name}{bare_signature(value) if callable(value) else ''}"
    if inspect.isclass(value):
        for member in sorted(vars(value)):
            if not member.startswith("_"):
                yield from describe(f"{name}.{member}", getattr(value, member))


def todays_interface():
    """A line for each public name, and one for each operator."""
    _C.define_torch_npu_operators()
    schemas = torch._C._jit_get_all_schemas()
    ours = (str(schema) for schema in schemas if schema.name.startswith(("npu_emu::", "npu::")))
    return [*describe("npu_emu", npu_emu), *sorted(ours)]


def interface():
    """Only appends, so that regenerating cannot hide a broken promise."""
    promised = INTERFACE.read_text().splitlines()
    return "".join(f"{line}\n" for line in dict.fromkeys([*promised, *todays_interface()]))


FILES = {STUB: stub, MATRIX: matrix, INTERFACE: interface}

if __name__ == "__main__":
    for path, generate in FILES.items():
        path.write_text(generate())

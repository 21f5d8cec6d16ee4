"""Writes the files that follow from the operators' declarations: `make generated`."""

import functools
import inspect
import json
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import torch

import npu_emu
from npu_emu import _C

ROOT = Path(__file__).resolve().parents[2]
STUB = ROOT / "torch_ext/npu_emu/torch_npu/__init__.pyi"
COVERAGE = ROOT / "docs/coverage.md"
INTERFACE = ROOT / "tests/public_interface.txt"
COLUMNS = {"A2": "atlas_a2", "310P": "atlas_inference", "910": "atlas_training"}
DTYPE_GROUPS = {"floats": ("f16", "bf16", "f32"), "ints": ("i8", "u8", "i16", "i32", "i64")}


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


@functools.cache
def device_names():
    """Each module's public names. A child lists them, since the device cannot be turned off."""
    child = [sys.executable, Path(__file__).with_name("device_names.py")]
    return json.loads(subprocess.check_output(child))


def table(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def names_table():
    rows = (
        (f"`{module}`", ", ".join(f"`{name}`" for name in names))
        for module, names in device_names().items()
    )
    return table(("Module", "Names"), rows)


def short_dtypes(dtypes):
    """Spells dtypes as the ATen table does."""
    names = [re.sub(r"^(bf|f|u|i)(?:loat|int|nt)(?=\d+$)", r"\1", dtype) for dtype in dtypes]
    names = [re.sub(r"float\d_(e\dm\d).*", r"\1", name).replace("hifloat", "hif") for name in names]
    for group, members in reversed(DTYPE_GROUPS.items()):
        if set(members) <= set(names):
            names = [group, *(name for name in names if name not in members)]
    return " ".join(names) or "-"


def cell(op, argument, product):
    """A2's column is A3's too, and says so where the two differ."""
    own, of_a3 = (short_dtypes(_C.supported_dtypes(op, argument, one)) for one in (product, "a3"))
    if product != COLUMNS["A2"] or own == of_a3:
        return own
    return f"{of_a3} (A3 only)" if own == "-" else f"{own} (not A3)"


def added_on_950(op, argument):
    own, of_a2 = (_C.supported_dtypes(op, argument, one) for one in ("950", "a2"))
    if of_a2 and not own:
        return "lacks it"
    return short_dtypes(dtype for dtype in own if dtype not in of_a2)


def operator_rows():
    """Arguments that take the same dtypes share a row."""
    for op, arguments in _C.operator_arguments().items():
        alike = defaultdict(list)
        for argument in arguments:
            cells = (cell(op, argument, one) for one in COLUMNS.values())
            alike[(*cells, added_on_950(op, argument))].append(argument)
        for index, (dtypes, names) in enumerate(alike.items()):
            yield "" if index else f"`{op}`", ", ".join(names), *dtypes


def rule_lines(file):
    """The lines of the raw string that a file under csrc/rules holds."""
    text = (ROOT / "csrc/rules" / file).read_text()
    return re.search(r'R"(\w+)\(\n(.*)\)\1"', text, re.DOTALL)[2].splitlines()


def family_of(operator):
    return re.sub(r"(?<!_)_$", "", operator.partition(".")[0])


def aten_rows():
    """Families that take the same dtypes share a row."""
    families = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for line in rule_lines("aten_table.inc")[1:]:
        cells = line.split("\t")
        operator, argument, *dtypes = *cells[: 2 + len(COLUMNS)], "".join(cells[9:])
        families[family_of(operator)][tuple(dtypes)][operator].append(argument)
    alike = defaultdict(list)
    for family, rules in families.items():
        for dtypes, operators in rules.items():
            in_full = [f"{name}({', '.join(arguments)})" for name, arguments in operators.items()]
            alike[dtypes] += [family] if len(rules) == 1 else in_full
    for dtypes, names in sorted(alike.items(), key=lambda row: -len(row[1])):
        yield *(cell or "-" for cell in dtypes), f"`{' '.join(names)}`"


def host_operators():
    families = sorted(set(map(family_of, rule_lines("cpu_fallback.inc"))))
    return textwrap.fill(", ".join(f"`{family}`" for family in families), 100)


def coverage():
    sections = {
        "names": names_table(),
        "operators": table(("Operator", "Arguments", *COLUMNS, "950 adds"), operator_rows()),
        "aten": table((*COLUMNS, "950 adds", "Operators"), aten_rows()),
        "host": host_operators(),
    }
    return re.sub(
        r"(<!-- (\w+) -->\n).*?(?=<!-- /\2 -->)",
        lambda section: f"{section[1]}{sections[section[2]]}\n",
        COVERAGE.read_text(),
        flags=re.DOTALL,
    )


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
    device = (f"{module}.{name}" for module, names in device_names().items() for name in names)
    return [*describe("npu_emu", npu_emu), *sorted(ours), *device]


def interface():
    """Only appends, so that regenerating cannot hide a broken promise."""
    promised = INTERFACE.read_text().splitlines()
    return "".join(f"{line}\n" for line in dict.fromkeys([*promised, *todays_interface()]))


FILES = {STUB: stub, COVERAGE: coverage, INTERFACE: interface}

if __name__ == "__main__":
    for path, generate in FILES.items():
        path.write_text(generate())

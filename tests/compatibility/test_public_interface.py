"""Programs depend on the public names, and exported programs on every operator's schema.

public_interface.txt may gain lines, and a signature may gain optional arguments. Nothing else in it
may change. `python tests/test_public_interface.py` prints the current text.
"""

import inspect
import pkgutil
from pathlib import Path

import torch

import npu_emu


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def describe(name, value):
    if inspect.ismodule(value):
        for member in value.__all__:
            yield from describe(f"{name}.{member}", getattr(value, member))
        return
    yield f"{name}{signature(value) if callable(value) else ''}"
    if inspect.isclass(value):
        for member in sorted(vars(value)):
            if not member.startswith("_"):
                yield from describe(f"{name}.{member}", getattr(value, member))


def interface():
    schemas = (str(s) for s in torch._C._jit_get_all_schemas() if s.name.startswith("npu_emu::"))
    return [*describe("npu_emu", npu_emu), *sorted(schemas)]


def test_names_signatures_and_schemas():
    assert interface() == Path(__file__).with_name("public_interface.txt").read_text().splitlines()


def test_everything_else_is_private():
    modules = (module.name for module in pkgutil.iter_modules(npu_emu.__path__))
    names = {name for name in (*vars(npu_emu), *modules) if not name.startswith("_")}
    assert names - {"libnpu_emu"} == set(npu_emu.__all__)


if __name__ == "__main__":
    print(*interface(), sep="\n")

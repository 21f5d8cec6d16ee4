"""Programs depend on the public names, and exported programs on every operator's schema.

Each line of public_interface.txt is a promise. `make generated` adds lines, and none may change.
"""

import inspect
import pkgutil

import pytest
import torch

import npu_emu
from project.generated import INTERFACE, todays_interface


def name_of(line):
    return line.partition("(")[0]


def parameters_of(line):
    # Python's own parser knows `/`, `*` and the defaults.
    function = eval(f"lambda {line.partition('(')[2][:-1]}: None", {"torch": torch})
    return list(inspect.signature(function).parameters.values())


def signature_serves(today, promised):
    new, old = parameters_of(today), parameters_of(promised)
    return new[: len(old)] == old and all(p.default is not p.empty for p in new[len(old) :])


def all_but_type(argument):
    alias = argument.alias_info and (argument.alias_info.is_write, argument.alias_info.before_set)
    default = argument.has_default_value(), argument.default_value
    return argument.name, argument.kwarg_only, argument.N, default, alias


def argument_serves(new, old):
    kind = old.real_type.str()
    kinds = kind, kind.replace("ScalarType", "int")  # an int takes a torch.dtype too
    kinds += ("SymInt",) if kind == "int" else ()
    wider = (*kinds, *(f"{one}?" for one in kinds))
    return new.real_type.str() in wider and all_but_type(new) == all_but_type(old)


def schema_serves(today, promised):
    new, old = (torch._C.parse_schema(line).arguments for line in (today, promised))
    # A SymInt is an int, except to a tracer.
    today, promised = (line.replace("SymInt", "int") for line in (today, promised))
    return (
        today.rpartition(" -> ")[2] == promised.rpartition(" -> ")[2]
        and len(new) >= len(old)
        and all(map(argument_serves, new, old))
        and all(argument.has_default_value() for argument in new[len(old) :])
    )


def serves(today, promised):
    if "(" not in today or "(" not in promised:
        return today == promised
    return (schema_serves if "::" in name_of(promised) else signature_serves)(today, promised)


def test_every_promise_is_kept():
    today = {name_of(line): line for line in todays_interface()}
    now = {line: today.get(name_of(line), "gone") for line in INTERFACE.read_text().splitlines()}
    assert {promised: line for promised, line in now.items() if not serves(line, promised)} == {}


@pytest.mark.parametrize(
    ("today", "is_served"),
    [
        ("f(x, axis=1)", True),
        ("f(x, axis=1, dtype=torch.int8, *, out=None)", True),
        ("f(x, axis=1, *, out)", False),
        ("f(x, dtype=None, axis=1)", False),
        ("f(x, *, axis=1)", False),
        ("f(x, axis=0)", False),
        ("f(y, axis=1)", False),
        ("f(x)", False),
        ("f", False),
    ],
)
def test_what_a_signature_may_become(today, is_served):
    assert serves(today, "f(x, axis=1)") == is_served


@pytest.mark.parametrize(
    ("today", "is_served"),
    [
        ("(Tensor x, ScalarType to, int? n=1) -> Tensor", True),
        ("(Tensor x, ScalarType to, int? n=1, *, bool fast=False) -> Tensor", True),
        ("(Tensor? x, int to, int? n=1) -> Tensor", True),
        ("(Tensor x, int? to, int? n=1) -> Tensor", True),
        ("(Tensor x, ScalarType to, int? n=1, *, bool fast) -> Tensor", False),
        ("(Tensor x, ScalarType to, int n=1) -> Tensor", False),
        ("(Tensor x, ScalarType to, ScalarType? n=1) -> Tensor", False),
        ("(Tensor x, ScalarType to, int? n=2) -> Tensor", False),
        ("(Tensor x, ScalarType to, *, int? n=1) -> Tensor", False),
        ("(Tensor(a!) x, ScalarType to, int? n=1) -> Tensor", False),
        ("(Tensor y, ScalarType to, int? n=1) -> Tensor", False),
        ("(Tensor x, ScalarType to) -> Tensor", False),
        ("(Tensor x, ScalarType to, int? n=1) -> (Tensor, Tensor)", False),
    ],
)
def test_what_a_schema_may_become(today, is_served):
    assert serves(f"a::f{today}", "a::f(Tensor x, ScalarType to, int? n=1) -> Tensor") == is_served


def test_everything_else_is_private():
    modules = (module.name for module in pkgutil.iter_modules(npu_emu.__path__))
    # pytest adds names with an @ to the package of a plugin.
    names = {name for name in (*vars(npu_emu), *modules) if not name.startswith(("_", "@"))}
    assert names - {"libnpu_emu", "pytest_plugins"} == set(npu_emu.__all__)

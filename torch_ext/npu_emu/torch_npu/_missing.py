"""A name that a program looks for in vain is either real and not emulated, or a typo."""

from difflib import get_close_matches
from functools import cache
from pathlib import Path

from .._core.native import _C
from .._torch.compiler import runs_while_tracing
from ._functions import FUNCTIONS

_NEAR, _LIKE_A_TYPO = 0.6, 0.85  # in difflib's similarity


@cache
def real_names(module: str) -> frozenset[str]:
    """The list may miss a private name, so no product refuses a call by it."""
    names = Path(__file__).with_name("real_names.txt").read_text().split()
    return frozenset(name.rpartition(".")[2] for name in names if name.rpartition(".")[0] == module)


@cache
def _nearest(module: str, name: str, similarity: float) -> str:
    return "".join(get_close_matches(name, real_names(module), n=1, cutoff=similarity))


def _note_doubt(name: str) -> None:
    why = "Where the real package has the name, the program takes another path than it did here."
    advice = "Try on a card what depends on the name, or keep a mock of just that name."
    _C.record_notice("missing_name", name, why, advice, False)


@runs_while_tracing
def missing_from_unlisted(module: str, name: str) -> str:
    """As :func:`missing`, for a module whose real names we do not know. A public name may exist."""
    if not name.startswith("_"):
        _note_doubt(f"{module}.{name}")
    return f"{module}.{name} is not emulated"


@runs_while_tracing
def missing(module: str, name: str) -> str:
    """Record that ``torch_npu`` or ``torch.npu`` lacks the name, and return the error's message."""
    operator = name if module == "torch_npu" else f"{module}.{name}"
    if name in real_names(module) or name.startswith("_npu_"):
        _note_doubt(operator)
        message = f"{module}.{name} is not emulated"
        if module == "torch_npu":
            closest = get_close_matches(name, FUNCTIONS, cutoff=0)
            message += f"; the closest that are: {', '.join(closest)}"
        return message
    if name.startswith("_"):
        return f"module {module!r} has no attribute {name!r}"
    message = f"{module} has no attribute {name!r}, and we know of none in the real package."
    nearest = _nearest(module, name, _NEAR)
    advice = f"The nearest real name is {module}.{nearest}." if nearest else "Check its spelling."
    # Libraries probe for the names of other devices all the time.
    if name.startswith("npu_") or _nearest(module, name, _LIKE_A_TYPO):
        _C.record_notice("unknown_name", operator, message, advice, False)
    return f"{message} {advice}"


def note_missing_module(path: str) -> None:
    """For an import that fails, such as ``import torch_npu.utils``."""
    parent, _, name = path.rpartition(".")
    if name in FUNCTIONS:  # mock.patch first tries each part of a dotted name as a module
        return
    if module := {"torch_npu": "torch_npu", "torch_npu.npu": "torch.npu"}.get(parent):
        missing(module, name)
    elif parent.partition(".")[0] in ("torch_npu", "torchair", "acl"):
        missing_from_unlisted(parent, name)

"""Hands the findings that arise in Python to the recorders."""

from typing import TypeVar

from .._torch.compiler import runs_while_tracing
from .native import _C

_Error = TypeVar("_Error", bound=Exception)


@runs_while_tracing
def note_query(name: str) -> None:
    """The program asks which card it is on."""
    _C.record_notice("card_query", name, "", "", False)


@runs_while_tracing
def note_capability(message: str) -> None:
    """The program asks for a GPU's compute capability, and gets none."""
    _C.record_notice("capability", "torch.npu.get_device_capability", message, "", False)


def refusal(operator: str, error: _Error, advice: str) -> _Error:
    """Record an error that every card raises too, and return it."""
    _C.record_notice("refused", operator, f"{error}.", advice, True)
    return error


def not_emulated(operator: str, message: str, advice: str) -> NotImplementedError:
    """Record a call that we cannot run, and return its error."""
    _C.record_notice("not_emulated", operator, message, advice, True)
    return NotImplementedError(f"{message} {advice}")

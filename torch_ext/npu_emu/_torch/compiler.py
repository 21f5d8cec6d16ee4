"""What we tell ``torch.compile``."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

import torch

_Function = TypeVar("_Function", bound=Callable[..., Any])


def runs_while_tracing(function: _Function) -> _Function:
    """``torch.compiler.assume_constant_result``, without its slow import of the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


class _EagerStance:
    """The stance belongs to the process, so the last thread to leave restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self._before: Any = None

    def hold(self, holder: object) -> None:
        from torch._dynamo import eval_frame

        with self._lock:
            if not self._holders:
                self._before = eval_frame._stance
            self._holders.add(holder)
            torch.compiler.set_stance("force_eager")

    def release(self, holder: object) -> None:
        """Safe to repeat, wherever an earlier attempt stopped."""
        with self._lock:
            if self._holders == {holder}:
                torch._dynamo.eval_frame._set_stance(self._before)
            self._holders.discard(holder)


_EAGER_STANCE = _EagerStance()


def run_eagerly(function: Callable[[], object]) -> None:
    """Call ``function`` with ``torch.compile`` switched off."""
    holder = object()
    try:
        try:
            _EAGER_STANCE.hold(holder)
            function()
        finally:
            _EAGER_STANCE.release(holder)
    finally:  # an interrupt may have cut the first attempt short
        _EAGER_STANCE.release(holder)

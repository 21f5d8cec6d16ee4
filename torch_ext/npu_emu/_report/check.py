"""Judges one run against every product."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from .._core.native import _C
from .._core.products import PRODUCTS
from .._emulation.emulate import emulate
from .._torch.compiler import run_eagerly
from .check_report import Report
from .collector import Collector
from .counts import Counts
from .outcome import Outcome
from .place import Line, current_place


class _RunEnded(BaseException):
    """Not an ``Exception``, so that the checked code's own handlers let it through."""


def check(fn: Callable[..., object], /, *args: Any, **kwargs: Any) -> Report:
    """Run ``fn(*args, **kwargs)`` once under :func:`emulate`, and judge it on every product.

    A call that the current product refuses runs on one that accepts it. If none does, or the call
    is not emulated, the run ends there, unless torch's own kernel can go on. Compiled functions run
    eagerly, and exceptions of ``fn`` itself pass through. Calls on npu tensors are judged too, on
    this thread and in its backward.

    Returns:
        A report with ``ok(product)``, ``verdict(product)``, ``refusals``, ``findings`` and
        ``calls``. Print it.
    """
    root, collector = os.getcwd(), Collector()
    endings: list[Line] = []

    def end_run() -> None:
        endings.append(current_place().user)
        raise _RunEnded

    def run() -> None:
        try:
            with suppress(_RunEnded), emulate():
                fn(*args, **kwargs)
        except RuntimeError:  # what TorchScript makes of _RunEnded
            if not endings:
                raise

    recorder = _C.Recorder(b"", list(PRODUCTS), True, [], collector.add, end_run)
    run_eagerly(partial(recorder.record_call, run))
    counts = Counts.of(recorder.counts())
    outcome = Outcome.of(list(PRODUCTS), collector.findings(), counts, root)
    outcome.losses = counts.losses(stored_findings=0)
    return Report(outcome, root, next(iter(endings), None))

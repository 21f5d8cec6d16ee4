"""Judges one run against every product."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .._core.native import _C
from .._core.products import PRODUCTS
from .._emulation.emulate import emulate
from .._report.collector import Collector
from .._report.outcome import Outcome
from .._report.place import call_site
from .._report.run import Counts
from .._torch.compiler import run_eagerly
from .report import Report
from .sites import entries_of, sites_of


class _RunEnded(BaseException):
    """Not an ``Exception``, so that the checked code's own handlers let it through."""


def check(fn: Callable[..., object], /, *args: Any, **kwargs: Any) -> Report:
    """Run ``fn(*args, **kwargs)`` once under :func:`emulate`, and judge it on every product.

    A call that the current product refuses runs on one that accepts it. If none does, or the call
    is not emulated, the run ends there, unless torch's own kernel can go on. Compiled functions run
    eagerly, and exceptions of ``fn`` itself pass through. Calls on npu tensors are judged too, on
    this thread and in its backward.

    Returns:
        A report with ``ok(product)``, ``refusals``, ``findings`` and ``calls``. Print it.
    """

    def run() -> None:
        try:
            with suppress(_RunEnded), emulate():
                fn(*args, **kwargs)
        except RuntimeError:  # what TorchScript makes of _RunEnded
            if not log.stopped_at():
                raise

    root, collector, log = os.getcwd(), Collector(), _C.SiteLog(call_site, _RunEnded)
    listener = _C.Listener(b"", list(PRODUCTS), True, [], collector.found)
    run_eagerly(lambda: listener.run(lambda: log.run(run)))
    outcome = Outcome.of(list(PRODUCTS), collector.findings(), Counts.of(*listener.counts()), root)
    return Report(sites_of(entries_of(log)), os.fsdecode(log.stopped_at()) or None, root, outcome)

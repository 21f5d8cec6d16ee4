"""Judges one run against every product."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .._core.native import _C
from .._core.products import PRODUCTS
from .._emulation.emulate import emulate
from .._torch.compiler import run_eagerly
from .call_site import call_site
from .report import Refusal, Report, Site


class _RunEnded(BaseException):
    """Not an ``Exception``, so that the checked code's own handlers let it through."""


def _report_of(log: _C.SiteLog) -> Report:
    sites = []
    for encoded, op, objections in log.sites():
        site = Site(os.fsdecode(encoded), op)
        objections.sort(key=lambda objection: PRODUCTS.index(objection[0]))
        for product, is_refused, message in objections:
            kind = site.refusals if is_refused else site.not_emulated
            kind.append(Refusal(product, op, message, site.location))
        sites.append(site)
    return Report(sites, os.fsdecode(log.stopped_at()) or None)


def check(fn: Callable[..., object], /, *args: Any, **kwargs: Any) -> Report:
    """Run ``fn(*args, **kwargs)`` once under :func:`emulate`, and judge it on every product.

    A call that the current product refuses runs on one that accepts it. If none does, or the call
    is not emulated, the run ends there. Compiled functions run eagerly, and exceptions of ``fn``
    itself pass through.

    Returns:
        A report with ``ok(product)`` and ``refusals``, which prints as a table.
    """

    def run() -> None:
        try:
            with suppress(_RunEnded), emulate():
                fn(*args, **kwargs)
        except RuntimeError:  # what TorchScript makes of _RunEnded
            if not log.stopped_at():
                raise

    log = _C.SiteLog(call_site, _RunEnded)
    run_eagerly(lambda: log.run(run))
    return _report_of(log)

"""Turns each occurrence that the recorder hands over into a count on a finding."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._torch.frames import served_thread
from .finding import Finding, Reason
from .place import Place, current_place, generated_code, library_line, library_place, running_module

Fields = dict[str, dict[str, str]]
"""The fields of each product's :class:`Reason`."""


def _by_cause(reasons: Fields) -> list[dict[str, Reason]]:
    """One call makes several findings if products refuse it for different causes."""
    groups: dict[str, dict[str, Reason]] = {}
    for product, fields in reasons.items():
        groups.setdefault(fields["cause"], {})[product] = Reason(**fields)
    return list(groups.values())


def _finding_at(place: Place, kind: str, operator: str, dtypes: str, raised: bool) -> Finding:
    library, module = library_line(library_place(place)), running_module()
    return Finding(
        kind=kind,
        operator=operator,
        dtypes=dtypes,
        reasons={},
        raised=raised,
        file=place.user.file,
        line=place.user.number,
        function=place.user.function,
        package=library if place.package else None,
        library=library,
        module=module.path,
        module_type=module.type,
        model_type=module.outermost_type,
        generated_code=generated_code(),
        test=os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or None,
    )


class Collector:
    """Its memory grows with places, causes and the tests that raise, not with a run's steps."""

    def __init__(self, changed: Callable[[Finding], None] = lambda _: None) -> None:
        self._changed = changed
        self.clear()

    def clear(self) -> None:
        self._lock = threading.RLock()  # a signal handler may make a call too
        # By the thread that got the error, or by None for what was not raised.
        self._known: dict[int | None, dict[object, list[Finding]]] = {None: {}}

    def findings(self) -> list[Finding]:
        with self._lock:
            by_call = (alike for known in self._known.values() for alike in known.values())
            return [finding for alike in by_call for finding in alike]

    def add(
        self,
        kind: str,
        operator: str,
        dtypes: str,
        reasons: Fields,
        *,
        raised: bool,
        peak: float,
        **details: Any,
    ) -> None:
        """``details`` are further fields of :class:`Finding`."""
        place = current_place()
        key = kind, operator, place, *((name, one["cause"]) for name, one in reasons.items())
        with self._lock:
            known = self._known.setdefault(served_thread() if raised else None, {})
            if key not in known:
                first = _finding_at(place, kind, operator, dtypes, raised)
                known[key] = [replace(first, reasons=one, **details) for one in _by_cause(reasons)]
            for finding in known[key]:
                finding.count += 1
                finding.peak = max(finding.peak, peak)
                self._changed(finding)

    def settle_raised(self, are_handled: bool) -> None:
        """Decide on what was raised on this thread since the last time, as a test ends."""
        with self._lock:
            for alike in self._known.pop(threading.get_ident(), {}).values():
                for finding in alike:
                    finding.handled = are_handled
                    self._changed(finding)

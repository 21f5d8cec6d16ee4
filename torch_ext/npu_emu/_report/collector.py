"""Turns each occurrence that the recorder hands over into a count on a finding."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace

from .finding import Finding, Reason
from .place import Place, calling_step, current_place, library_line, running_module, steps_of

Fields = dict[str, dict[str, str]]
"""The fields of each product's :class:`Reason`."""


def _by_cause(reasons: Fields) -> list[dict[str, Reason]]:
    """One call makes several findings if products refuse it for different causes."""
    groups: dict[str, dict[str, Reason]] = {}
    for product, fields in reasons.items():
        groups.setdefault(fields["cause"], {})[product] = Reason(**fields)
    return list(groups.values())


def _finding_at(place: Place, kind: str, operator: str, dtypes: str, raised: bool) -> Finding:
    library, (module, module_type) = library_line(place), running_module()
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
        module=module,
        module_type=module_type,
        test=os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0] or None,
    )


class Collector:
    """Its memory grows with places and causes, not with the length of a run."""

    def __init__(self, changed: Callable[[Finding], None] = lambda _: None) -> None:
        self._changed = changed
        self.clear()

    def clear(self) -> None:
        self._lock = threading.RLock()  # a signal handler may make a call too
        self._known: dict[object, list[Finding]] = {}
        self._this_thread = threading.local()

    def findings(self) -> list[Finding]:
        with self._lock:
            return [finding for findings in self._known.values() for finding in findings]

    def add(
        self,
        kind: str,
        operator: str,
        dtypes: str,
        reasons: Fields,
        raised: bool,
        in_gradient: bool,
        peak: float,
    ) -> None:
        place = current_place()
        key = (
            kind,
            operator,
            raised,
            place,
            *((name, one["cause"]) for name, one in reasons.items()),
        )
        with self._lock:
            if key not in self._known:
                first = _finding_at(place, kind, operator, dtypes, raised)
                self._known[key] = [
                    replace(first, reasons=group, in_gradient=in_gradient)
                    for group in _by_cause(reasons)
                ]
            for finding in self._known[key]:
                finding.count += 1
                finding.peak = max(finding.peak, peak)
                self._changed(finding)
            if raised:
                self._this_thread.last_raised = calling_step(), self._known[key]

    def thread_ended_by(self, error: BaseException | None) -> None:
        """A refusal that ends a thread fails the run: nobody handled it, yet Python goes on."""
        step, findings = getattr(self._this_thread, "last_raised", (None, []))
        if step in steps_of(error):
            for finding in findings:
                self._changed(replace(finding, raised=False, count=1))

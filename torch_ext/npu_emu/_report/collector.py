"""Turns each occurrence that the extension tells of into a count on a finding."""

import os
import threading
from collections.abc import Callable
from dataclasses import replace

from .finding import Finding
from .place import Place, current_place, library_line, running_module
from .wording import cause_on_any_product

Causes = list[tuple[str, str, str]]
"""Each product, its message, and that message without its figures."""


def _first_findings(
    kind: str, operator: str, dtypes: str, causes: Causes, raised: bool, place: Place
) -> list[Finding]:
    """One call may have several causes, if products refuse it for different ones."""
    by_cause: dict[str, dict[str, str]] = {}
    for product, message, cause in causes:
        shared = product if operator == "memory" else cause_on_any_product(cause)
        by_cause.setdefault(shared, {})[product] = message
    library, (module, module_type) = library_line(place), running_module()
    return [
        Finding(
            kind=kind,
            operator=operator,
            dtypes=dtypes,
            cause=cause,
            messages=messages,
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
        for cause, messages in by_cause.items()
    ]


class Collector:
    """It grows with places and causes, not with the length of a run."""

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

    def found(
        self, kind: str, operator: str, dtypes: str, causes: Causes, raised: bool, peak: float
    ) -> None:
        place = current_place()
        key = kind, operator, raised, place, *((product, cause) for product, _, cause in causes)
        with self._lock:
            if key not in self._known:
                self._known[key] = _first_findings(kind, operator, dtypes, causes, raised, place)
            for finding in self._known[key]:
                finding.count += 1
                finding.peak = max(finding.peak, peak)
                self._changed(finding)
            if raised:
                self._this_thread.last_raised = self._known[key]

    def thread_ended_by(self, error: BaseException | None) -> None:
        """The program neither handled such a refusal nor failed by it, so it fails the run."""
        findings: list[Finding] = getattr(self._this_thread, "last_raised", [])
        if any(message in str(error) for one in findings for message in one.messages.values()):
            for finding in findings:
                self._changed(replace(finding, raised=False, count=1))

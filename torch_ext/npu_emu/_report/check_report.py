"""What :func:`npu_emu.check` returns: the report of ``npu-emu on``, as an object."""

import os
from dataclasses import dataclass

from .._core.native import _C
from .._core.products import PRODUCTS
from .._emulation.replacements import EMULATED
from .finding import Finding
from .outcome import Outcome
from .paragraphs import call_of
from .place import Line
from .terminal import printable
from .text import report_text, verdict_in_words

_ON_CPU_TENSORS = (
    f"Of the calls on CPU tensors, only these are judged: {EMULATED}, and the functions of npu_emu "
    "and torch_npu. To judge torch's other operators, use npu tensors and `npu-emu on`."
)


@dataclass(frozen=True)
class Refusal:
    product: str
    op: str
    message: str
    location: str
    """``file:line`` in the user's code."""


class Report:
    """Each product's verdict on every judged call of a run. Print it."""

    def __init__(self, outcome: Outcome, root: str, ended_at: Line | None) -> None:
        self._outcome = outcome
        self._root = root
        self._ended_at = ended_at

    @property
    def findings(self) -> list[Finding]:
        """One for each cause and place, with the keys of ``npu-emu on``'s JSON as attributes."""
        return list(self._outcome.findings)

    @property
    def calls(self) -> dict[str, int]:
        """How many were ``"judged"``, and how many had no rule and went ``"unchecked"``."""
        return self._outcome.counts.for_any.as_json()

    @property
    def refusals(self) -> list[Refusal]:
        """One for each place, product and cause, in the order of the run."""
        by_call: dict[tuple[str, str], list[Refusal]] = {}
        seen: dict[object, set[str]] = {}  # the locations of each cause
        for finding in (one for one in self.findings if one.kind == "refused"):
            is_file = not finding.file.startswith("<")
            location = os.path.join(self._root if is_file else "", finding.location)
            for product, reason in finding.reasons.items():
                places = seen.setdefault((finding.operator, product, reason.cause), set())
                repeats_forward = finding.in_gradient and places
                if location not in places and not repeats_forward:
                    refusal = Refusal(product, finding.operator, reason.message, location)
                    by_call.setdefault((location, finding.operator), []).append(refusal)
                places.add(location)
        return [
            refusal
            for refusals in by_call.values()
            for refusal in sorted(refusals, key=lambda one: PRODUCTS.index(one.product))
        ]

    def ok(self, product: str) -> bool:
        """Whether the verdict is "ok" or "in doubt". It is neither if nothing was judged."""
        return self._outcome.ok(_C.canonical_name(product))

    def verdict(self, product: str) -> str:
        """Return "REFUSED", "not judged", "not emulated", "in doubt" or "ok"."""
        return self._outcome.verdict(_C.canonical_name(product)).value

    def __repr__(self) -> str:
        """Short, because pytest cuts the middle out of a long text."""
        by_verdict: dict[str, list[str]] = {}
        for product in PRODUCTS:
            by_verdict.setdefault(self._first_objection(product), []).append(product)
        verdicts = (f"{', '.join(names)}: {verdict}" for verdict, names in by_verdict.items())
        return f"<Report of {self.calls['judged']:,} calls; {'; '.join(verdicts)}>"

    def _first_objection(self, product: str) -> str:
        for finding in self._outcome.failing(product):
            place = printable(os.path.basename(finding.location))
            return f"{call_of(finding)} {finding.kind.replace('_', ' ')} at {place}"
        return verdict_in_words(self._outcome, product)

    def __str__(self) -> str:
        notes = [] if any(self._outcome.counts.peak_memory.values()) else [_ON_CPU_TENSORS]
        if self._ended_at:
            file = self._ended_at.file.removeprefix(self._root + os.sep)
            notes.append(
                f"The run ended at {file}:{self._ended_at.number}, because no product accepts it, "
                "or it is not emulated. Later calls were not checked."
            )
        return report_text(self._outcome, notes)

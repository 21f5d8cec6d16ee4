"""What :func:`npu_emu.check` found."""

import os
import textwrap
from dataclasses import asdict, replace
from typing import Any

from .._core.native import _C
from .._core.products import PRODUCTS
from .._emulation.replacements import EMULATED
from .._report.finding import Finding
from .._report.outcome import Outcome
from .._report.text import call_of, findings_text, verdicts_text
from .sites import Refusal, Site
from .tables import format_table

_FOR_EVERY_OPERATOR = "To judge torch's own operators too, use `npu-emu on`."


class Report:
    """Each product's verdict on every emulated call of a run. Print it for a table."""

    def __init__(
        self, sites: list[Site], stopped_at: str | None, root: str, outcome: Outcome | None = None
    ) -> None:
        self._sites = sites
        self._stopped_at = stopped_at
        self._root = root
        self._outcome = outcome or Outcome()

    @property
    def findings(self) -> list[Finding]:
        """One for each cause and place, with the keys of ``npu-emu on``'s JSON as attributes."""
        return list(self._outcome.findings)

    @property
    def calls(self) -> dict[str, int]:
        """How many were ``"judged"``, and how many had no rule and went ``"unchecked"``."""
        return asdict(self._outcome.counts.for_any)

    @property
    def refusals(self) -> list[Refusal]:
        """One for each call site, product and cause, in the order of the run."""
        return [refusal for site in self._sites for refusal in site.refusals]

    def ok(self, product: str) -> bool:
        """Whether the product accepts every emulated call. Other operators were not checked."""
        name = _C.canonical_name(product)
        accepts = all(site.verdict(name) == "ok" for site in self._sites)
        return accepts and not self._outcome.failing(name)

    def _short(self, location: str) -> str:
        return location.removeprefix(self._root + os.sep)

    def _covered(self) -> list[str]:
        return sorted({site.op for site in self._sites})

    def _as_json(self) -> dict[str, Any]:
        return {
            "ok": {product: self.ok(product) for product in PRODUCTS},
            "refusals": [asdict(refusal) for refusal in self.refusals],
            "not_emulated": [asdict(gap) for site in self._sites for gap in site.not_emulated],
            "covered": self._covered(),
            "stopped_at": self._stopped_at,
        }

    def __repr__(self) -> str:
        """Short, because pytest cuts the middle out of a long one."""
        by_place: dict[str, list[str]] = {}
        for product in PRODUCTS:
            by_place.setdefault(self._first_objection(product), []).append(product)
        verdicts = (f"{', '.join(products)}: {place}" for place, products in by_place.items())
        return f"<Report of {self.calls['judged']:,} calls; {'; '.join(verdicts)}>"

    def _counting_findings(self) -> list[Finding]:
        """The call that ended the run was raised, yet nobody could handle it."""
        last = self._short(self._stopped_at or "")
        return [
            replace(one, raised=False) if one.location == last else one
            for one in self._outcome.findings
        ]

    def _first_objection(self, product: str) -> str:
        for finding in self._counting_findings():
            if finding.fails and product in finding.products:
                place = os.path.basename(finding.location)
                return f"{call_of(finding)} {finding.kind.replace('_', ' ')} at {place}"
        return "ok" if self.ok(product) else "not ok"

    def __str__(self) -> str:
        if not self._sites:
            return _wrapped(
                f"No emulated operator ran, so nothing was checked. Emulated are {EMULATED}, "
                f"and the functions of npu_emu and torch_npu. {_FOR_EVERY_OPERATOR}"
            )
        ending = []
        if self._stopped_at:
            ending.append(
                f"The run ended at {self._short(self._stopped_at)}, because no product accepts it, "
                "or it is not emulated.\nLater calls were not checked."
            )
        # A table of a model's every operator would fill screens.
        if any(site.op.startswith("aten::") for site in self._sites):
            outcome = replace(self._outcome, findings=self._counting_findings())
            return "\n\n".join([*findings_text(outcome), *ending, verdicts_text(outcome)])
        rows = [
            [self._short(site.location), site.op, *map(site.verdict, PRODUCTS)]
            for site in self._sites
        ]
        table = format_table(["call site", "operator", *PRODUCTS], rows)
        reasons = [reason for site in self._sites for reason in self._reasons(site)]
        covered = _wrapped(
            f"Covered: {', '.join(self._covered())}. Every other operator ran natively and "
            f"unchecked. {_FOR_EVERY_OPERATOR}"
        )
        return "\n\n".join([table, *reasons, *ending, covered])

    def _reasons(self, site: Site) -> list[str]:
        reasons = [(f"{one.product} refuses {site.op}", one.message) for one in site.refusals]
        reasons += dict.fromkeys(
            (f"this call of {site.op} is not emulated", gap.message) for gap in site.not_emulated
        )
        return [
            f"{self._short(site.location)}: {heading}\n{_wrapped(message, '    ')}"
            for heading, message in reasons
        ]


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)

"""What a run comes to: each product's verdict, the exit status, and the JSON."""

from dataclasses import dataclass
from typing import Any

from .._core.native import _C
from .finding import QUERY, Finding, merged
from .run import Counts, Run

VERSION = 1
FOUND = 3
NOTHING_JUDGED = 4


@dataclass
class Outcome:
    products: list[str]
    findings: list[Finding]
    queries: list[Finding]
    """Where the program asked which card it is on."""
    counts: Counts
    status: int = 0
    """The command's."""
    memory: int | None = None
    """Of each card, unless it is the product's own."""
    allows_empty: bool = False

    @classmethod
    def of(cls, run: Run, products: list[str], root: str) -> "Outcome":
        found = merged(run.findings(), root)
        findings = [one for one in found if one.kind != QUERY]
        return cls(products, findings, [one for one in found if one.kind == QUERY], run.counts())

    def card_memory(self, product: str) -> int:
        return self.memory or _C.card(product)["memory"]

    def failing(self, product: str) -> list[Finding]:
        return [one for one in self.findings if one.fails and product in one.messages]

    def ok(self, product: str) -> bool:
        was_judged = self.counts.judged_for[product] > 0
        return self.status == 0 and was_judged and not self.failing(product)

    def exit_status(self) -> int:
        if self.status != 0:
            return self.status
        if any(finding.fails for finding in self.findings):
            return FOUND
        return 0 if self.allows_empty or all(map(self.ok, self.products)) else NOTHING_JUDGED

    def as_json(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "status": self.status,
            "ok": {product: self.ok(product) for product in self.products},
            "calls": {"judged": self.counts.judged, "unchecked": self.counts.unchecked},
            "peak_memory": self.counts.peak_memory,
            "findings": [finding.as_json() for finding in self.findings],
            "card_queries": [
                {"name": one.operator, "location": one.location, "function": one.function}
                for one in self.queries
            ],
        }

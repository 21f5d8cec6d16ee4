"""What a run comes to: each product's verdict, the exit status, and the JSON."""

from dataclasses import asdict, dataclass, field
from typing import Any

from .._core.native import _C
from .finding import IN_DOUBT, QUERY, Finding, merged
from .run import Counts

VERSION = 1
FOUND = 3
NOTHING_JUDGED = 4


@dataclass
class Outcome:
    products: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    queries: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    counts: Counts = field(default_factory=Counts)
    status: int = 0
    """The command's exit status."""
    memory: int | None = None
    """The bytes on each card. ``None`` or 0 means the product's own memory."""
    allows_empty: bool = False

    @classmethod
    def of(cls, products: list[str], found: list[Finding], counts: Counts, root: str) -> "Outcome":
        outcome = cls(products, counts=counts)
        apart = {QUERY: outcome.queries, IN_DOUBT: outcome.doubts}
        for one in merged(found, root):
            apart.get(one.kind, outcome.findings).append(one)
        return outcome

    def card_memory(self, product: str) -> int:
        return self.memory or _C.card(product)["memory"]

    def failing(self, product: str) -> list[Finding]:
        return [one for one in self.findings if one.fails and product in one.reasons]

    def was_judged(self, product: str) -> bool:
        return self.counts.by_product[product].judged > 0

    def ok(self, product: str) -> bool:
        return self.status == 0 and self.was_judged(product) and not self.failing(product)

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
            "calls": asdict(self.counts.for_any),
            "peak_memory": self.counts.peak_memory,
            "findings": [finding.as_json() for finding in self.findings],
            "card_queries": [
                {"name": one.operator, "location": one.location, "function": one.function}
                for one in self.queries
            ],
            "in_doubt": [one.as_json() for one in self.doubts],
        }

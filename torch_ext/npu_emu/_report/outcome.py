"""What a run comes to: each product's verdict, the exit status, and the JSON.

``npu-emu on``, :func:`npu_emu.check` and pytest all take their verdicts from here.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .._core.native import _C
from .._core.products import PRODUCTS
from .counts import Counts
from .finding import Finding, as_text, merged
from .kinds import (
    DOUBTS,
    FAILING_KINDS,
    FORGIVEN,
    KINDS,
    MISSING_NAME,
    NO_RULE,
    NOT_EMULATED,
    OTHER_PATH,
    QUERY,
    REFUSED,
    STOPPED,
    UNCOMPUTED_READ,
)
from .memory import CardMemory

VERSION = 1
STOPPED_STATUS = 5


class Verdict(Enum):
    """The first that applies wins."""

    REFUSED = "REFUSED"
    NOT_JUDGED = "not judged"
    NOT_EMULATED = "not emulated"
    IN_DOUBT = "in doubt"
    FAILED = "failed"
    """The command failed, and nothing was found."""
    OK = "ok"


_STATUSES = {Verdict.REFUSED: 3, Verdict.NOT_JUDGED: 4, Verdict.NOT_EMULATED: 3}


@dataclass
class Outcome:
    products: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    queries: list[Finding] = field(default_factory=list)
    without_rule: list[Finding] = field(default_factory=list)
    uncomputed_reads: list[Finding] = field(default_factory=list)
    stops: list[Finding] = field(default_factory=list)
    counts: Counts = field(default_factory=Counts)
    cards: list[CardMemory] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    """A sentence for each part of the run that did not reach the report."""
    status: int = 0
    """The command's exit status."""
    memory: int | None = None
    """The bytes on each card. ``None`` or 0 means the product's own memory."""
    allows_empty: bool = False
    is_shapes_only: bool = False

    @classmethod
    def of(cls, products: list[str], found: list[Finding], counts: Counts, root: str) -> "Outcome":
        outcome = cls(products, counts=counts)
        lists = {QUERY: outcome.queries, NO_RULE: outcome.without_rule}
        lists |= {UNCOMPUTED_READ: outcome.uncomputed_reads, STOPPED: outcome.stops}
        lists |= dict.fromkeys(DOUBTS, outcome.doubts) | dict.fromkeys(KINDS, outcome.findings)
        for one in merged(found, root):
            lists[one.kind].append(one)
        return outcome

    @property
    def reported_products(self) -> list[str]:
        """The named products, and those that the program selected itself and that fail the run."""
        return list(dict.fromkeys([*self.products, *filter(self.failing, PRODUCTS)]))

    @property
    def new_findings(self) -> list[Finding]:
        """The findings that the baseline does not hold."""
        return [one for one in self.findings if not one.in_baseline]

    def card_memory(self, product: str) -> int:
        return self.memory or _C.product_record(product)["memory"]

    def fullest_card(self, product: str) -> CardMemory | None:
        cards = (one for one in self.cards if one.product == product)
        return max(cards, key=lambda one: one.peak, default=None)

    def ran_out_of_memory(self, product: str) -> bool:
        return any(one.is_of_memory and product in one.reasons for one in self.findings)

    def failing(self, product: str) -> list[Finding]:
        return [one for one in self.findings if one.fails and product in one.reasons]

    def is_empty(self, product: str) -> bool:
        calls = self.counts.by_product[product]
        return calls.judged + calls.in_doubt == 0

    def doubts_about(self, product: str) -> dict[str, int]:
        """Return a count for each of the ``DOUBTS`` that applies."""
        own = [one for one in self.doubts if product in one.reasons]
        counts: Counter[str] = Counter()
        for one in own:
            counts[one.kind] += one.count
        counts[MISSING_NAME] = len({one.operator for one in own if one.kind == MISSING_NAME})
        for one in (one for one in self.findings if one.kind in FAILING_KINDS):
            if product in one.reasons:
                counts[FORGIVEN] += one.count if one.kind == NOT_EMULATED else 0
            elif product in one.cut_short and self.status == 0:
                counts[OTHER_PATH] += one.count
        return {doubt: counts[doubt] for doubt in DOUBTS if counts[doubt]}

    def operators_without_rule(self, product: str) -> dict[str, int]:
        """Return each operator's number of calls, the commonest first."""
        counts: Counter[str] = Counter()
        for one in self.without_rule:
            counts[one.operator] += one.count if product in one.reasons else 0
        return dict((+counts).most_common())

    def verdict(self, product: str, *, may_be_empty: bool = False) -> Verdict:
        failing = {one.kind for one in self.failing(product)}
        if REFUSED in failing:
            return Verdict.REFUSED
        if self.losses or self.stops or (self.is_empty(product) and not may_be_empty):
            return Verdict.NOT_JUDGED
        if failing:
            return Verdict.NOT_EMULATED
        if self.doubts_about(product):
            return Verdict.IN_DOUBT
        return Verdict.OK if self.status == 0 else Verdict.FAILED

    def ok(self, product: str) -> bool:
        return self.status == 0 and self.verdict(product) in (Verdict.OK, Verdict.IN_DOUBT)

    def exit_status(self) -> int:
        if self.stops:  # a launcher hides the status of the process that was stopped
            return STOPPED_STATUS
        found = {
            self.verdict(one, may_be_empty=self.allows_empty) for one in self.reported_products
        }
        return self.status or next((_STATUSES[one] for one in _STATUSES if one in found), 0)

    def summary(self) -> dict[str, Any]:
        """Return the JSON's keys that do not grow with the findings."""
        verdicts = {
            product: {
                "verdict": self.verdict(product).value,
                "calls": self.counts.by_product[product].as_json(),
                "doubts": self.doubts_about(product),
                "without_a_rule": self.operators_without_rule(product),
            }
            for product in self.reported_products
        }
        return {
            "version": VERSION,
            "status": self.status,
            "shapes_only": self.is_shapes_only,
            "ok": {product: self.ok(product) for product in self.products},
            "verdicts": verdicts,
            "lost": list(map(as_text, self.losses)),
            "calls": self.counts.for_any.as_json(),
            "peak_memory": max((self.counts.peak_memory[one] for one in self.products), default=0),
        }

    def _memory_as_json(self) -> list[dict[str, Any]]:
        cards: dict[tuple[int, int], dict[str, Any]] = {}
        for one in self.cards:
            figures = {"capacity": self.card_memory(one.product)} | one.as_json()
            cards.setdefault((one.node, one.card), {})[one.product] = figures
        return [{"node": node, "card": card, "products": cards[node, card]} for node, card in cards]

    def as_json(self) -> dict[str, Any]:
        return self.summary() | {
            "memory": self._memory_as_json(),
            "first_uncomputed_read": next((one.location for one in self.uncomputed_reads), None),
            "stopped_at": next((one.location for one in self.stops), None),
            "findings": [finding.as_json() for finding in self.findings],
            "card_queries": [
                {"name": one.operator, "location": one.location, "function": as_text(one.function)}
                for one in self.queries
            ],
            "in_doubt": [
                one.as_json() | {"kind": "in_doubt", "doubt": one.kind} for one in self.doubts
            ],
        }

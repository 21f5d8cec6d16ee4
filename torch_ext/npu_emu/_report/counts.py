"""What the recorder counts by itself. ``csrc/judge/recorder.h`` has the originals."""

from dataclasses import dataclass, field
from typing import Any

from .._core.products import PRODUCTS


@dataclass(frozen=True)
class Calls:
    judged: int = 0
    in_doubt: int = 0
    unchecked: int = 0

    def as_json(self) -> dict[str, int]:
        """The calls in doubt are left out: the JSON counts them by reason, under ``doubts``."""
        return {"judged": self.judged, "unchecked": self.unchecked}


@dataclass(frozen=True)
class Counts:
    for_any: Calls = Calls()
    by_product: dict[str, Calls] = field(default_factory=lambda: dict.fromkeys(PRODUCTS, Calls()))
    peak_memory: dict[str, int] = field(default_factory=lambda: dict.fromkeys(PRODUCTS, 0))
    """Of each product's fullest card."""
    expected_findings: int = 0

    @classmethod
    def of(cls, fields: dict[str, Any]) -> "Counts":
        """From what the extension gives."""
        by_product = {name: Calls(**calls) for name, calls in fields["by_product"].items()}
        for_any = Calls(**fields["for_any"])
        return cls(for_any, by_product, fields["peak_memory"], fields["expected_findings"])

    def losses(self, stored_findings: int) -> list[str]:
        if stored_findings >= self.expected_findings:
            return []
        return ["A finding could not be written or read back, as when TMPDIR's disk is full."]

"""One cause at one place."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from .._core.products import PRODUCTS
from .kinds import usual_advice

# These two kinds are recorded as findings, but a report lists them apart.
QUERY = "card_query"  # the program asked which card it is on
IN_DOUBT = "in_doubt"  # the sources do not say whether the card takes a call


def as_text(name: str) -> str:
    """A file's name may hold bytes that are not UTF-8, which no reader of JSON expects."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


@dataclass(frozen=True)
class Reason:
    """Why a product makes a finding of a call. ``csrc/rules/reason.h`` describes the fields."""

    message: str
    complaint: str
    cause: str
    advice: str = ""
    argument: str = ""
    dtype: str = ""


@dataclass
class Finding:
    """What would go wrong, on which products, and where. The details are from the first call."""

    kind: str
    operator: str
    dtypes: str
    reasons: dict[str, Reason]
    """By product. They all have one cause."""
    raised: bool
    file: str
    line: int
    function: str
    package: str | None
    """The line of an installed package other than torch, which is a part of the place."""
    library: str | None
    """The package's line, or else the line in torch."""
    module: str | None
    """The path that ``named_modules`` gives, which is empty for the outermost module."""
    module_type: str | None
    test: str | None
    in_gradient: bool = False
    count: int = 0
    peak: float = 0
    in_baseline: bool = False

    @property
    def products(self) -> list[str]:
        return [product for product in PRODUCTS if product in self.reasons]

    @property
    def location(self) -> str:
        return f"{as_text(self.file)}:{self.line}"

    @property
    def reason(self) -> Reason:
        return next(iter(self.reasons.values()))

    @property
    def message(self) -> str:
        return as_text(self.reason.message)

    @property
    def advice(self) -> str:
        return self.reason.advice or usual_advice(self.kind, self.operator)

    @property
    def fails(self) -> bool:
        """Whether it fails the run. A raised refusal was handled, or gave the program's status."""
        return self.kind in ("refused", "not_emulated") and not (self.raised or self.in_baseline)

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "products": self.products,
            "operator": self.operator,
            "dtypes": self.dtypes,
            "location": self.location,
            "function": self.function,
            "library": self.library and as_text(self.library),
            "module": self.module and as_text(self.module),
            "module_type": self.module_type,
            "test": self.test and as_text(self.test),
            "count": self.count,
            "peak": self.peak if 0 < self.peak < math.inf else None,
            "raised": self.raised,
            "in_baseline": self.in_baseline,
            "fails": self.fails,
            "message": self.message,
            "advice": self.advice,
        }


def _relative(file: str, root: str) -> str:
    path = PurePath(os.path.normpath(file))
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def merged(findings: Iterable[Finding], root: str) -> list[Finding]:
    """Join what several processes or products found, and make its files relative to ``root``."""
    joined: dict[object, Finding] = {}
    for one in findings:
        file = _relative(one.file, root)
        key = one.kind, one.operator, one.reason.cause, one.raised, file, one.line, one.package
        first = joined.setdefault(key, replace(one, file=file, reasons={}, count=0))
        first.count += one.count
        first.peak = max(first.peak, one.peak)
        for product, reason in one.reasons.items():
            first.reasons.setdefault(product, reason)
    return list(joined.values())

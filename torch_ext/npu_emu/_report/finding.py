"""One cause at one place."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from .._core.products import PRODUCTS
from .kinds import FAILING_KINDS, KINDS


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

    @property
    def stored_cause(self) -> str:
        """The cause as a baseline stores it. For a dtype, it does not depend on the wording."""
        return f"{self.argument} is {self.dtype}" if self.dtype else as_text(self.cause)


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
    model_type: str | None
    """The class of the outermost module."""
    test: str | None
    generated_code: list[tuple[str, str]] = field(default_factory=list)
    """The name and function of code without a file, which a stored baseline may name."""
    cut_short: list[str] = field(default_factory=list)
    """The products that accept the call, but whose run was changed by another product's error."""
    can_keep_going: bool = False
    """Whether ``--keep-going`` would have run the call that raised."""
    in_gradient: bool = False
    count: int = 0
    peak: float = 0
    handled: bool = False
    """Whether it was raised where a program may expect that. Then it does not fail the run."""
    in_baseline: bool = False

    @property
    def is_of_memory(self) -> bool:
        """Whether it tells of a full card, and not of a call."""
        return self.operator == "memory"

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
        return self.reason.advice or KINDS[self.kind].advice

    @property
    def fails(self) -> bool:
        return self.kind in FAILING_KINDS and not (self.handled or self.in_baseline)

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "products": self.products,
            "operator": self.operator,
            "cause": self.reason.stored_cause,
            "dtypes": self.dtypes,
            "location": self.location,
            "function": as_text(self.function),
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


def relative(file: str, root: str) -> str:
    """The root has no symbolic link in it, but the way to a file under it may have."""
    paths = [PurePath(os.path.normpath(file))]
    if paths[0].is_absolute():
        paths.append(PurePath(os.path.realpath(file)))
    return str(next((one.relative_to(root) for one in paths if one.is_relative_to(root)), paths[0]))


def merged(findings: Iterable[Finding], root: str) -> list[Finding]:
    """Join what several processes or products found, and make its files relative to ``root``."""
    joined: dict[object, Finding] = {}
    for one in findings:
        file = relative(one.file, root)
        place = file, one.line, one.package
        key: tuple[object, ...] = (
            one.kind,
            one.operator,
            one.reason.cause,
            one.raised,
            one.handled,
            place,
        )
        if one.kind not in KINDS:  # these are counted for each product, so keep the products apart
            key += tuple(one.products)
        first = joined.setdefault(key, replace(one, file=file, reasons={}, count=0))
        first.count += one.count
        first.cut_short = sorted({*first.cut_short, *one.cut_short})
        first.peak = max(first.peak, one.peak)
        for product, reason in one.reasons.items():
            first.reasons.setdefault(product, reason)
    return list(joined.values())

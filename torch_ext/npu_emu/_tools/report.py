"""What :func:`npu_emu.check` found."""

import os
import textwrap
from dataclasses import asdict, dataclass, field
from typing import Any

from .._core.native import _C
from .._core.products import PRODUCTS
from .._emulation.replacements import EMULATED
from .tables import format_table


@dataclass(frozen=True)
class Refusal:
    product: str
    op: str
    message: str
    location: str
    """``file:line`` in the user's code."""


@dataclass
class Site:
    """The calls of one operator from one line."""

    location: str
    op: str
    refusals: list[Refusal] = field(default_factory=list)
    not_emulated: list[Refusal] = field(default_factory=list)

    def verdict(self, product: str) -> str:
        if any(refusal.product == product for refusal in self.refusals):
            return "REFUSED"
        return "not emulated" if any(gap.product == product for gap in self.not_emulated) else "ok"


class Report:
    """Each product's verdict on every emulated call of a run. Print it for a table."""

    def __init__(self, sites: list[Site], stopped_at: str | None) -> None:
        self._sites = sites
        self._stopped_at = stopped_at

    @property
    def refusals(self) -> list[Refusal]:
        """One for each call site, product and cause, in the order of the run."""
        return [refusal for site in self._sites for refusal in site.refusals]

    def ok(self, product: str) -> bool:
        """Whether the product accepts every emulated call. Other operators were not checked."""
        name = _C.canonical_name(product)
        return all(site.verdict(name) == "ok" for site in self._sites)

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

    def __str__(self) -> str:
        if not self._sites:
            return _wrapped(
                f"No emulated operator ran, so nothing was checked. Emulated are {EMULATED}, "
                "and the functions of npu_emu and torch_npu."
            )
        rows = [
            [_short(site.location), site.op, *map(site.verdict, PRODUCTS)] for site in self._sites
        ]
        parts = [format_table(["call site", "operator", *PRODUCTS], rows)]
        parts += [reason for site in self._sites for reason in _reasons(site)]
        if self._stopped_at:
            parts.append(
                f"The run ended at {_short(self._stopped_at)}, because no product accepts it, "
                "or it is not emulated.\nLater calls were not checked."
            )
        covered = ", ".join(self._covered())
        parts.append(
            _wrapped(f"Covered: {covered}. Every other operator ran natively and unchecked.")
        )
        return "\n\n".join(parts)


def _reasons(site: Site) -> list[str]:
    reasons = [(f"{one.product} refuses {site.op}", one.message) for one in site.refusals]
    reasons += dict.fromkeys(
        (f"this call of {site.op} is not emulated", gap.message) for gap in site.not_emulated
    )
    return [
        f"{_short(site.location)}: {heading}\n{_wrapped(message, '    ')}"
        for heading, message in reasons
    ]


def _short(location: str) -> str:
    return location.removeprefix(os.getcwd() + os.sep)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)

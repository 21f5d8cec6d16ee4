"""What :func:`npu_emu.check` found."""

import os
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

from ._emulate import EMULATED
from ._native import _C
from ._products import PRODUCTS
from ._tables import format_table


@dataclass(frozen=True)
class Refusal:
    product: str
    op: str
    message: str
    location: str
    """``file:line`` in the user's code."""


class Report:
    """Each product's verdict on every emulated call of a run. Print it for a table."""

    def __init__(self) -> None:
        # By (location, op). The inner dictionaries are sets that keep their order.
        self._sites: dict[tuple[str, str], dict[Refusal, None]] = {}
        self._stopped_at: str | None = None

    @property
    def refusals(self) -> list[Refusal]:
        """The distinct refusals, by call site in the order of the run."""
        return [refusal for site in self._sites.values() for refusal in site]

    def ok(self, product: str) -> bool:
        """Whether the product accepts every emulated call. Other operators were not checked."""
        name = _C.canonical_name(product)
        return all(refusal.product != name for refusal in self.refusals)

    def _record(self, location: str, op: str, messages: dict[str, str]) -> None:
        refusals = (Refusal(product, op, text, location) for product, text in messages.items())
        self._sites.setdefault((location, op), {}).update(dict.fromkeys(refusals))

    def _covered(self) -> list[str]:
        return sorted({op for _, op in self._sites})

    def _as_json(self) -> dict[str, Any]:
        return {
            "ok": {product: self.ok(product) for product in PRODUCTS},
            "refusals": [asdict(refusal) for refusal in self.refusals],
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
            [_short(location), op, *(_verdict(product, refusals) for product in PRODUCTS)]
            for (location, op), refusals in self._sites.items()
        ]
        parts = [format_table(["call site", "operator", *PRODUCTS], rows)]
        for refusal in self.refusals:
            heading = f"{_short(refusal.location)}: {refusal.product} refuses {refusal.op}"
            parts.append(f"{heading}\n{_wrapped(refusal.message, '    ')}")
        if self._stopped_at:
            parts.append(
                f"The run ended at {_short(self._stopped_at)}, because no product accepts it."
                "\nLater calls were not checked."
            )
        covered = ", ".join(self._covered())
        parts.append(
            _wrapped(f"Covered: {covered}. Every other operator ran natively and unchecked.")
        )
        return "\n\n".join(parts)


def _verdict(product: str, refusals: dict[Refusal, None]) -> str:
    return "REFUSED" if any(refusal.product == product for refusal in refusals) else "ok"


def _short(location: str) -> str:
    return location.removeprefix(os.getcwd() + os.sep)


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)

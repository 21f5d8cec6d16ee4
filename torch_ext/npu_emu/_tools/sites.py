"""The call sites that ``check`` judged, accepted ones included."""

import os
from dataclasses import dataclass, field

from .._core.native import _C
from .._core.products import PRODUCTS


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


Objections = list[tuple[str, bool, str]]
"""Each product, whether it refuses, and the message."""
Entry = tuple[str, str, Objections]
"""A location, an operator, and the objections there."""


def entries_of(log: _C.SiteLog) -> list[Entry]:
    return [(os.fsdecode(location), op, objections) for location, op, objections in log.sites()]


def sites_of(entries: list[Entry]) -> list[Site]:
    """Several processes may have logged one site. The first to object speaks for a product."""
    sites: dict[tuple[str, str], Site] = {}
    for location, op, objections in entries:
        site = sites.setdefault((location, op), Site(location, op))
        told = {(one.product, True) for one in site.refusals}
        told |= {(one.product, False) for one in site.not_emulated}
        in_order = sorted(objections, key=lambda objection: PRODUCTS.index(objection[0]))
        for product, is_refused, message in in_order:
            if (product, is_refused) not in told:
                kind = site.refusals if is_refused else site.not_emulated
                kind.append(Refusal(product, op, message, location))
    return list(sites.values())

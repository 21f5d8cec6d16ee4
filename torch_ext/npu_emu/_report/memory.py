"""What filled each card, from the ledgers that ``csrc/device/memory/ledger.h`` describes."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._core.native import _C
from .finding import as_text, relative
from .holders import Holder, read_holders

_LARGEST = 6  # holders that are named


@dataclass(frozen=True)
class CardMemory:
    """One card, as one product would fill it."""

    node: int
    card: int
    product: str
    peak: int
    reached_at: Holder | None
    holders: list[tuple[Holder, int]]
    """The largest ones at the peak, with their bytes."""
    of_other_processes: int
    seconds: float
    """The length of each span of time."""
    highest: list[int]
    """The highest level in each span."""

    @property
    def name(self) -> str:
        return f"card {self.card}" + (f" of node {self.node}" if self.node else "")

    @property
    def of_other_tensors(self) -> int:
        return self.peak - self.of_other_processes - sum(size for _, size in self.holders)

    def as_json(self) -> dict[str, Any]:
        return {
            "peak": self.peak,
            "reached_at": self.reached_at and _holder_as_json(self.reached_at),
            "holders": [_holder_as_json(one) | {"bytes": size} for one, size in self.holders],
            "other_tensors": self.of_other_tensors,
            "other_processes": self.of_other_processes,
        }


def _holder_as_json(holder: Holder) -> dict[str, Any]:
    names = {key: getattr(holder, key) for key in ("function", "library", "module", "module_type")}
    names = {"location": f"{holder.file}:{holder.line}"} | names
    return {key: name and as_text(name) for key, name in names.items()}


def _timeline(ledgers: list[dict[str, Any]], product: str) -> tuple[float, list[int]]:
    """Each process has counted the others too, so the highest figure is the card's."""
    span = max(ledger["milliseconds"] for ledger in ledgers)
    highest: dict[int, int] = defaultdict(int)
    for ledger in ledgers:
        for point, level in enumerate(ledger["products"][product]["highest"][: ledger["points"]]):
            at = point * ledger["milliseconds"] // span
            highest[at] = max(highest[at], level)
    return span / 1000, [highest[at] for at in range(len(highest))]


def _card_memory(ledgers: list[dict[str, Any]], product: str) -> CardMemory:
    ledger = max(ledgers, key=lambda one: one["products"][product]["peak"])
    figures, holders = ledger["products"][product], ledger["holders"]
    held = [
        (holders[at], size) for at, size in enumerate(figures["held"]) if size and at in holders
    ]
    return CardMemory(
        ledger["node"],
        ledger["card"],
        product,
        figures["peak"],
        holders.get(figures["last_holder"]),
        sorted(held, key=lambda one: -one[1])[:_LARGEST],
        figures["of_others"],
        *_timeline(ledgers, product),
    )


def read_cards(folder: Path, products: list[str], root: str) -> list[CardMemory]:
    """Return each card that was used, once for each product."""
    by_card = defaultdict(list)
    for file in folder.glob("*.ledger"):
        if file.stat().st_size != _C.memory.LEDGER_BYTES:
            continue  # the process could not make it, and has reported a loss
        ledger = _C.memory.read_ledger(os.fsencode(file))
        holders = read_holders(folder, int(file.name.partition("-")[0])).items()
        ledger["holders"] = {at: one._replace(file=relative(one.file, root)) for at, one in holders}
        if ledger["points"]:
            by_card[ledger["node"], ledger["card"]].append(ledger)
    cards = (_card_memory(by_card[card], one) for card in sorted(by_card) for one in products)
    return [card for card in cards if card.peak]

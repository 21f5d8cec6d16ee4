"""Tells where a full card reached its peak, and what held it."""

from .causes import grouped
from .holders import Holder
from .memory import CardMemory
from .outcome import Outcome
from .paragraphs import origin_of
from .terminal import listed, painted, size, wrapped

_NEARLY_FULL = 0.9


def holder_in_words(holder: Holder) -> str:
    return " ".join(filter(None, [f"{holder.file}:{holder.line}", origin_of(holder)]))


def parts_of(card: CardMemory) -> list[tuple[str, int, str]]:
    """Return what the peak was made of, with each part's bytes and line of source."""
    parts = [(holder_in_words(holder), bytes_, holder.source) for holder, bytes_ in card.holders]
    parts += [
        ("other tensors", card.of_other_tensors, ""),
        ("other processes", card.of_other_processes, ""),
    ]
    return [part for part in parts if part[1] > 0]


def _fit(outcome: Outcome, product: str) -> str:
    if outcome.counts.peak_memory[product] > outcome.card_memory(product):
        return "does not fit"
    return (
        "leaves no room for the next request on" if outcome.ran_out_of_memory(product) else "fits"
    )


def fits_in_words(outcome: Outcome, products: list[str]) -> str:
    """As in "fits atlas_a2 (61 GiB), and does not fit atlas_training (32 GiB)"."""
    return ", and ".join(
        f"{_fit(outcome, alike[0])} "
        + listed(f"{one} ({size(outcome.card_memory(one))})" for one in alike)
        for alike in grouped(products, lambda one: _fit(outcome, one))
    )


def _paragraph(outcome: Outcome, alike: list[CardMemory], colour: str | None) -> str:
    card, fits = alike[0], fits_in_words(outcome, [one.product for one in alike])
    lines = [painted(wrapped(f"The peak of {size(card.peak)} on {card.name} {fits}"), colour)]
    if card.reached_at:
        lines.append(wrapped(f"Reached at {holder_in_words(card.reached_at)}", "  ", "    "))
    lines += [
        wrapped(name, f"  {size(bytes_):>10}  ", " " * 16) for name, bytes_, _ in parts_of(card)
    ]
    return "\n".join(lines)


def memory_paragraphs(outcome: Outcome, colour: str | None) -> list[str]:
    full = [
        card
        for card in filter(None, map(outcome.fullest_card, outcome.products))
        if outcome.ran_out_of_memory(card.product)
        or card.peak > _NEARLY_FULL * outcome.card_memory(card.product)
    ]
    return [
        _paragraph(outcome, alike, colour)
        for alike in grouped(full, lambda one: (one.name, one.peak))
    ]

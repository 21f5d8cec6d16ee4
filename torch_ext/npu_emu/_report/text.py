"""The report for a person: a paragraph for each cause, and then each product's verdict."""

from collections.abc import Sequence
from dataclasses import replace

from .._core.products import PRODUCTS, chip_of
from . import paragraphs
from .causes import causes, grouped
from .finding import Finding
from .kinds import AUTOCAST_QUERY, DOUBTS, FAILING_KINDS
from .memory_text import memory_paragraphs
from .outcome import Outcome, Verdict
from .terminal import GREEN, RED, YELLOW, counted, listed, painted, size, wrapped

_COMMONEST = 6  # operators without a rule
_ABOUT_NO_RULE = (
    "Those calls ran, and do not change the verdict. We know no rule for their operator, or for "
    "their arguments, such as 0-D tensors. A JSON report lists all these operators."
)


def doubts_to_show(outcome: Outcome) -> list[Finding]:
    """Leave out the doubts about calls on the products that fail the run anyway."""

    def narrowed(doubt: Finding) -> Finding:
        if DOUBTS[doubt.kind].noun != "call":
            return doubt
        reasons = {name: one for name, one in doubt.reasons.items() if not outcome.failing(name)}
        return replace(doubt, reasons=reasons)

    return [one for one in map(narrowed, outcome.doubts) if one.reasons]


def without_rule(outcome: Outcome) -> list[str]:
    sentences = []
    for alike in grouped(outcome.products, lambda one: str(outcome.operators_without_rule(one))):
        if counts := outcome.operators_without_rule(alike[0]):
            names = (f"{name.removeprefix('aten::')} ({count:,})" for name, count in counts.items())
            sentences.append(
                f"No rule judged these calls on {listed(alike)}: {listed(names, _COMMONEST)}."
            )
    return [*sentences, _ABOUT_NO_RULE] if sentences else []


def opening(outcome: Outcome) -> list[str]:
    if not outcome.is_shapes_only:
        return []
    words = "Values were not computed (--shapes-only): large results read as zeros."
    for first in outcome.uncomputed_reads[:1]:
        words += f" The program first read one at {first.location}, "
        words += "and its path may differ from there on."
    return [words]


def endings(outcome: Outcome) -> list[str]:
    return [
        f"The run ended at {one.location}, which {one.message}. "
        "The code after that line was not judged."
        for one in outcome.stops[:1]
    ]


def _other_paths(queries: list[Finding]) -> list[str]:
    sentences = []
    if own := [one for one in queries if one.operator != AUTOCAST_QUERY]:
        places = listed(f"{one.location} ({one.operator})" for one in own)
        sentences.append(
            f"The program asked which card it is on, at {places}. "
            "The other products may take another path, so run it on each."
        )
    if first := next((one for one in queries if one.operator == AUTOCAST_QUERY), None):
        sentences.append(
            f"The program used bfloat16 autocast, as at {first.location}. "
            f"On {listed(first.products)}, torch would warn and turn that autocast off. "
            "So their refusals of bfloat16 may not happen. To know, run the program on each."
        )
    return sentences


def notes(outcome: Outcome) -> list[str]:
    sentences = []
    if known := sum(one.in_baseline for one in outcome.findings):
        sentences.append(f"The baseline holds {counted(known, 'finding')} of this run.")
    if any(one.in_baseline and one.raised and not one.handled for one in outcome.findings):
        sentences[-1] += " One was raised, so the program may have left out what follows it."
    return sentences + (_other_paths(outcome.queries) if len(outcome.products) > 1 else [])


def _losses(outcome: Outcome, colour: str | None) -> list[str]:
    lines = [wrapped(loss, "  ", "    ") for loss in outcome.losses]
    return ["\n".join([painted("Part of the run was lost", colour), *lines])] if lines else []


def _findings(outcome: Outcome, in_colour: bool) -> list[str]:
    """What matters most comes last, where a terminal shows it."""
    warning, error = (YELLOW, RED) if in_colour else (None, None)
    new = outcome.new_findings
    notices = [one for one in new if one.kind not in FAILING_KINDS] + doubts_to_show(outcome)
    handled = grouped((one for one in new if one.handled), lambda one: one.kind)
    return [
        *map(wrapped, opening(outcome)),
        *filter(None, ["\n".join(map(wrapped, without_rule(outcome)))]),
        *(paragraphs.of_cause(cause, warning) for cause in causes(notices)),
        *(paragraphs.of_handled(kind, warning) for kind in handled),
        *(paragraphs.of_cause(cause, error) for cause in causes(one for one in new if one.fails)),
        *memory_paragraphs(outcome, warning),
        *(painted(wrapped(ending), error) for ending in endings(outcome)),
        *_losses(outcome, error),
        *map(wrapped, notes(outcome)),
    ]


def verdict_in_words(outcome: Outcome, product: str) -> str:
    verdict = outcome.verdict(product)
    failure = f"the command failed with status {outcome.status}"
    match verdict:
        case Verdict.OK:
            return verdict.value
        case Verdict.FAILED:
            return failure
        case Verdict.NOT_JUDGED if outcome.stops:
            why = "the run ended early"
        case Verdict.NOT_JUDGED:
            why = "part of the run was lost" if outcome.losses else "nothing was judged for it"
        case Verdict.IN_DOUBT:
            why = listed(
                f"{counted(count, DOUBTS[doubt].noun)} {DOUBTS[doubt].clause}"
                for doubt, count in outcome.doubts_about(product).items()
            )
        case _:
            why = counted(len(causes(outcome.failing(product))), "cause")
    words = f"{verdict.value} ({why})"
    if outcome.status == 0 or outcome.stops:
        return words
    # A doubt is not known to be the cause of the failure, so it does not come first.
    return (
        f"{failure}, and is also {words}"
        if verdict is Verdict.IN_DOUBT
        else f"{words}, and {failure}"
    )


def _line(outcome: Outcome, product: str, in_colour: bool) -> str:
    calls, peak = outcome.counts.by_product[product], outcome.counts.peak_memory[product]
    colour = GREEN if outcome.verdict(product) is Verdict.OK else YELLOW
    colour = colour if outcome.ok(product) else RED
    verdict = painted(verdict_in_words(outcome, product), colour if in_colour else None)
    return (
        f"npu-emu: {product}: {verdict}; calls judged: {calls.judged:,}, "
        f"without a rule: {calls.unchecked:,}; "
        f"memory: {size(peak)} of {size(outcome.card_memory(product))}; chip: {chip_of(product)}"
    )


def hints_if_empty(outcome: Outcome, option: str) -> list[str]:
    """``option`` is the one that accepts an empty run."""
    if outcome.allows_empty or outcome.losses or not any(map(outcome.is_empty, outcome.products)):
        return []
    if judged := [product for product in PRODUCTS if not outcome.is_empty(product)]:
        return [f"Calls were judged only for {listed(judged)}. Name only those, or pass {option}."]
    return [f'No call was judged. Move the model to "npu", or pass {option}.']


def report_text(outcome: Outcome, hints: Sequence[str] = (), in_colour: bool = False) -> str:
    """``hints`` are sentences about the way in which the run was started."""
    lines = "\n".join(_line(outcome, product, in_colour) for product in outcome.reported_products)
    return "\n\n".join([*_findings(outcome, in_colour), *map(wrapped, hints), lines])

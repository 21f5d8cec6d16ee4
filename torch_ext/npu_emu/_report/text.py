"""The report for a person: a paragraph for each cause, and then each product's verdict."""

import os
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TextIO, TypeVar

from .._core.native import _C
from .._core.products import PRODUCTS
from .finding import Finding, as_text
from .outcome import Outcome

_T = TypeVar("_T")

_WIDTH = 100
_DETAILED = 4  # places that a paragraph describes
_NAMED = 12  # places or operators that it then names
_RED, _GREEN, _YELLOW = "1;31", "1;32", "1;33"

_HEADINGS = {
    "refused": "Refused",
    "not_emulated": "Not emulated",
    "cpu_fallback": "Runs on the host",
    "float64": "A cast to float64 gives float32",
    "sync": "The host waits for the card",
    "float16": "Too large for float16",
    "in_doubt": "In doubt",
}
_HAVE_REASONS = "refused", "not_emulated", "in_doubt"
_WITHOUT_BFLOAT16 = {product for product in PRODUCTS if not _C.card(product)["has_bfloat16"]}


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def call_of(finding: Finding) -> str:
    return f"{finding.operator}({finding.dtypes})" if finding.dtypes else finding.operator


def origin_of(finding: Finding) -> str:
    """Return the module and the library's line, as far as they tell anything."""
    module = f"{finding.module} ({finding.module_type})" if finding.module else finding.module_type
    library = finding.library or ""
    if not module and library.startswith("torch/autograd/graph.py:"):
        return "in backward"
    if library.startswith("torch/" if module else "torch/_"):
        library = ""
    return as_text(" ".join(filter(None, [module and f"in {module}", library and f"at {library}"])))


def _grouped(items: Iterable[_T], key: Callable[[_T], object]) -> list[list[_T]]:
    groups: dict[object, list[_T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > _NAMED:
        distinct[_NAMED - 1 :] = [f"{len(distinct) - _NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(distinct[:-1]), distinct[-1]]))


def _size(count: float) -> str:
    power = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{round(count / 1024**power, 1):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def _wrapped(text: str, first: str = "", rest: str = "  ") -> str:
    """Paths stay whole, so that a terminal can follow them."""
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _painted(text: str, colour: str | None) -> str:
    return f"\033[{colour}m{text}\033[0m" if colour else text


def _subject(finding: Finding) -> str:
    if finding.operator in ("dropout_gen_mask", "dropout_do_mask"):
        return finding.reason.dtype or "dropout"
    return finding.reason.dtype or finding.operator


def _lacks_bfloat16(finding: Finding) -> bool:
    return _subject(finding) == "bfloat16" and _WITHOUT_BFLOAT16.issuperset(finding.products)


def _cause(finding: Finding) -> object:
    """What one fix would cure. A card that lacks bfloat16 refuses it in every operator."""
    subject = _subject(finding)
    if finding.kind not in _HAVE_REASONS:
        return finding.kind
    if subject == "memory" or _lacks_bfloat16(finding):
        return subject, finding.raised
    cause = subject if subject == "dropout" else finding.reason.cause
    return finding.kind, finding.raised, cause, *finding.products


def _count_of_calls(alike: list[Finding]) -> int:
    """A call that two products refuse for different causes is in two findings, and counts once."""
    return max(sum(one.count for one in alike if product in one.reasons) for product in PRODUCTS)


def _calls(findings: list[Finding]) -> str:
    by_call = _grouped(findings, lambda one: (one.operator, one.location))
    calls = _counted(sum(map(_count_of_calls, by_call)), "call")
    operators = len({one.operator for one in findings})
    return calls if operators == 1 else f"{calls} of {operators} operators"


def _products(findings: list[Finding]) -> str:
    return _listed(sorted({product for one in findings for product in one.products}))


def _heading(findings: list[Finding]) -> str:
    first = findings[0]
    heading = _HEADINGS[first.kind]
    if first.kind in _HAVE_REASONS:
        heading += f" on {_products(findings)}: {_listed(map(_subject, findings))}"
    if first.operator == "memory" and not first.raised:
        return heading
    return f"{heading} ({_calls(findings)}{', raised' if first.raised else ''})"


def _place(findings: list[Finding]) -> list[str]:
    """One line of the user's may run a whole model. Its first call speaks for the others."""
    first = max(findings, key=lambda one: one.peak)
    line = f"{first.location} in {first.function}: {call_of(first)}"
    if first.operator == "memory":
        line = f"{first.location} in {first.function}: the card is full"
    elif first.peak:
        line += f" reaches {first.peak:.3g}"
    others = [one.operator for one in findings if one.operator != first.operator]
    details = [
        origin_of(first),
        f"also {_listed(name.removeprefix('aten::') for name in others)}" if others else "",
        f"hit by {first.test}" if first.test else "",
    ]
    return [_wrapped(line, "  ", "      ")] + [
        _wrapped(as_text(detail), "    ", "      ") for detail in details if detail
    ]


def _places(findings: list[Finding]) -> list[str]:
    places = _grouped(findings, lambda one: one.location)
    lines = [line for place in places[:_DETAILED] for line in _place(place)]
    if rest := [place[0].location for place in places[_DETAILED:]]:
        lines.append(_wrapped(f"Also at {_listed(rest)}", "  ", "    "))
    return lines


def _paragraph(findings: list[Finding], colour: str | None) -> str:
    first = findings[0]
    lines = [_painted(_wrapped(_heading(findings)), colour), *_places(findings)]
    if first.kind in _HAVE_REASONS and (first.raised or first.operator != "memory"):
        # Among many operators, the dtypes that the first one takes are no help.
        why = first.reason.cause if _lacks_bfloat16(first) else first.reason.complaint
        lines.append(_wrapped(why, "  Why: ", " " * 7))
    lines.append(_wrapped(first.advice, "  Fix: ", " " * 7))
    return "\n".join(lines)


def _handled(findings: list[Finding], colour: str | None) -> str:
    """One paragraph for all, because a test suite may provoke hundreds."""
    heading = f"{_HEADINGS[findings[0].kind]} on {_products(findings)}, and handled by the program"
    heading = _wrapped(f"{heading} ({_calls(findings)})")
    return "\n".join([_painted(heading, colour), *_places(findings)])


def _doubts_of_an_ok(outcome: Outcome) -> list[Finding]:
    """Doubts are shown only for the products whose verdict is ok."""
    narrowed = (
        replace(one, reasons={name: one.reasons[name] for name in filter(outcome.ok, one.products)})
        for one in outcome.doubts
    )
    return [one for one in narrowed if one.reasons]


def _notes(outcome: Outcome) -> list[str]:
    notes = []
    if known := sum(one.in_baseline for one in outcome.findings):
        notes.append(f"The baseline holds {_counted(known, 'finding')} of this run.")
    if outcome.queries and len(outcome.products) > 1:
        places = _listed(f"{one.location} ({one.operator})" for one in outcome.queries)
        notes.append(
            f"The program asked which card it is on, at {places}. "
            "The other products may take another path, so run it on each."
        )
    return list(map(_wrapped, notes))


def findings_text(outcome: Outcome, in_colour: bool = False) -> list[str]:
    """Return the paragraphs. What matters most comes last, where a terminal shows it."""
    warning, error = (_YELLOW, _RED) if in_colour else (None, None)
    new = [one for one in outcome.findings if not one.in_baseline]
    notices = [one for one in new if one.kind not in _HAVE_REASONS] + _doubts_of_an_ok(outcome)
    raised = [one for one in new if one.kind in _HAVE_REASONS and one.raised]
    handled = raised if outcome.status == 0 else []
    objections = [one for one in new if one.fails] + (raised if outcome.status != 0 else [])
    return [
        *(_paragraph(cause, warning) for cause in _grouped(notices, _cause)),
        *(_handled(kind, warning) for kind in _grouped(handled, lambda one: one.kind)),
        *(_paragraph(cause, error) for cause in _grouped(objections, _cause)),
        *_notes(outcome),
    ]


def _verdict(outcome: Outcome, product: str) -> str:
    failing = outcome.failing(product)
    if outcome.status != 0:
        return f"the command failed with status {outcome.status}"
    if failing:
        is_refused = any(one.kind == "refused" for one in failing)
        causes = _counted(len(_grouped(failing, _cause)), "cause")
        return f"{'REFUSED' if is_refused else 'NO VERDICT'} ({causes})"
    return "ok" if outcome.ok(product) else "nothing was judged"


def verdicts_text(outcome: Outcome, in_colour: bool = False) -> str:
    counts, lines = outcome.counts, []
    for product in outcome.products:
        calls = counts.by_product[product]
        colour = _GREEN if outcome.ok(product) else _RED
        verdict = _painted(_verdict(outcome, product), colour if in_colour else None)
        lines.append(
            f"npu-emu: {product}: {verdict}; calls judged: {calls.judged:,}, "
            f"without a rule: {calls.unchecked:,}; "
            f"memory: {_size(counts.peak_memory)} of {_size(outcome.card_memory(product))}"
        )
    return "\n".join(lines)

"""The paragraph that tells a person about one cause."""

from .._core.products import PRODUCTS
from .causes import grouped, lacks_bfloat16, subject_of
from .finding import Finding
from .holders import Holder
from .kinds import DOUBTS, FAILING_KINDS, KINDS, UNKNOWN_NAME
from .terminal import counted, listed, painted, wrapped

_DETAILED = 4  # places that a paragraph describes
_WITH_REASONS = {*FAILING_KINDS, *DOUBTS, "numbers", "unfused"}


def call_of(finding: Finding) -> str:
    return f"{finding.operator}({finding.dtypes})" if finding.dtypes else finding.operator


def _module_of(finding: Finding | Holder) -> str | None:
    if not finding.module:
        return finding.module_type
    is_a_position = finding.module[0].isdecimal()
    parent = f"{finding.model_type or 'model'}." if is_a_position else ""
    return f"{parent}{finding.module} ({finding.module_type})"


def origin_of(finding: Finding | Holder) -> str:
    """Return the module and the library's line, as far as they tell anything."""
    module, library = _module_of(finding), finding.library or ""
    if not module and library.startswith("torch/autograd/graph.py:"):
        return "in backward"
    if library.startswith("torch/" if module else "torch/_"):
        library = ""
    return " ".join(filter(None, [module and f"in {module}", library and f"at {library}"]))


def _count_of_calls(alike: list[Finding]) -> int:
    """A call that two products refuse for different causes is in two findings, and counts once."""
    return max(sum(one.count for one in alike if product in one.reasons) for product in PRODUCTS)


def _calls(findings: list[Finding]) -> str:
    by_call = grouped(findings, lambda one: (one.operator, one.location))
    calls = counted(sum(map(_count_of_calls, by_call)), "call")
    operators = len({one.operator for one in findings})
    return calls if operators == 1 else f"{calls} of {operators} operators"


def _products(findings: list[Finding]) -> str:
    return listed(sorted({product for one in findings for product in one.products}))


def heading(findings: list[Finding]) -> str:
    first = findings[0]
    words = "In doubt" if first.kind in DOUBTS else KINDS[first.kind].heading
    subjects = listed(map(subject_of, findings))
    if first.kind == UNKNOWN_NAME:
        return f"{words}: {subjects}"
    if first.kind in _WITH_REASONS:
        words += f" on {_products(findings)}: {subjects}"
    was_raised = any(one.raised for one in findings)
    is_of_calls = first.kind not in DOUBTS or DOUBTS[first.kind].noun == "call"
    if not is_of_calls or (first.is_of_memory and not was_raised):
        return words
    return f"{words} ({_calls(findings)}{', raised' if was_raised else ''})"


def place_lines(findings: list[Finding]) -> list[str]:
    """One line of the user's may run a whole model. Its first call speaks for the others."""
    first = max(findings, key=lambda one: one.peak)
    line = f"{first.location} in {first.function}: {call_of(first)}"
    if first.is_of_memory:
        line = f"{first.location} in {first.function}: the card is full"
    elif first.peak:
        line += f" reaches {first.peak:.3g}"
    others = [one.operator for one in findings if one.operator != first.operator]
    details = [
        origin_of(first),
        f"also {listed(name.removeprefix('aten::') for name in others)}" if others else "",
        f"hit by {first.test}" if first.test else "",
    ]
    return [line, *filter(None, details)]


def _place(findings: list[Finding]) -> list[str]:
    line, *details = place_lines(findings)
    return [
        wrapped(line, "  ", " " * 6),
        *(wrapped(detail, " " * 4, " " * 6) for detail in details),
    ]


def _places(findings: list[Finding]) -> list[str]:
    places = grouped(findings, lambda one: one.location)
    lines = [line for place in places[:_DETAILED] for line in _place(place)]
    if rest := [place[0].location for place in places[_DETAILED:]]:
        lines.append(wrapped(f"Also at {listed(rest)}", "  ", "    "))
    return lines


def advice(findings: list[Finding]) -> str:
    """Of several fixes for one cause, the commonest is the one for the whole model."""
    return max(grouped(findings, lambda one: one.advice), key=len)[0].advice


def why(findings: list[Finding]) -> str | None:
    first = max(findings, key=lambda one: one.raised)
    if first.kind not in _WITH_REASONS or (first.is_of_memory and not first.raised):
        return None
    # Among many operators, the dtypes that the first one takes are no help.
    return first.reason.cause if lacks_bfloat16(first) else first.reason.complaint


def of_cause(findings: list[Finding], colour: str | None) -> str:
    answers = [("  Why: ", why(findings)), ("  Fix: ", advice(findings))]
    lines = [wrapped(words, label, " " * len(label)) for label, words in answers if words]
    return "\n".join([painted(wrapped(heading(findings)), colour), *_places(findings), *lines])


def of_handled(findings: list[Finding], colour: str | None) -> str:
    """One paragraph for all, because a test suite may provoke hundreds."""
    words = f"{KINDS[findings[0].kind].heading} on {_products(findings)}"
    words = wrapped(f"{words}, and handled by the program ({_calls(findings)})")
    return "\n".join([painted(words, colour), *_places(findings)])

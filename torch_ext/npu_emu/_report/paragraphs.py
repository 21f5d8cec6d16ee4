"""The paragraph that tells a person about one cause."""

from .._core.products import PRODUCTS
from .causes import grouped, lacks_bfloat16, subject_of
from .finding import Finding
from .kinds import DOUBTS, FAILING_KINDS, KINDS, UNKNOWN_NAME
from .terminal import counted, listed, painted, wrapped

_DETAILED = 4  # places that a paragraph describes
_WITH_REASONS = {*FAILING_KINDS, *DOUBTS, "numbers", "unfused"}


def call_of(finding: Finding) -> str:
    return f"{finding.operator}({finding.dtypes})" if finding.dtypes else finding.operator


def _module_of(finding: Finding) -> str | None:
    if not finding.module:
        return finding.module_type
    is_a_position = finding.module[0].isdecimal()
    parent = f"{finding.model_type or 'model'}." if is_a_position else ""
    return f"{parent}{finding.module} ({finding.module_type})"


def origin_of(finding: Finding) -> str:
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


def _heading(findings: list[Finding]) -> str:
    first = findings[0]
    heading = "In doubt" if first.kind in DOUBTS else KINDS[first.kind].heading
    subjects = listed(map(subject_of, findings))
    if first.kind == UNKNOWN_NAME:
        return f"{heading}: {subjects}"
    if first.kind in _WITH_REASONS:
        heading += f" on {_products(findings)}: {subjects}"
    was_raised = any(one.raised for one in findings)
    is_of_calls = first.kind not in DOUBTS or DOUBTS[first.kind].noun == "call"
    if not is_of_calls or (first.operator == "memory" and not was_raised):
        return heading
    return f"{heading} ({_calls(findings)}{', raised' if was_raised else ''})"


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
        f"also {listed(name.removeprefix('aten::') for name in others)}" if others else "",
        f"hit by {first.test}" if first.test else "",
    ]
    return [wrapped(line, "  ", "      ")] + [
        wrapped(detail, "    ", "      ") for detail in details if detail
    ]


def _places(findings: list[Finding]) -> list[str]:
    places = grouped(findings, lambda one: one.location)
    lines = [line for place in places[:_DETAILED] for line in _place(place)]
    if rest := [place[0].location for place in places[_DETAILED:]]:
        lines.append(wrapped(f"Also at {listed(rest)}", "  ", "    "))
    return lines


def _advice(findings: list[Finding]) -> str:
    """Of several fixes for one cause, the commonest is the one for the whole model."""
    return max(grouped(findings, lambda one: one.advice), key=len)[0].advice


def of_cause(findings: list[Finding], colour: str | None) -> str:
    first = max(findings, key=lambda one: one.raised)
    lines = [painted(wrapped(_heading(findings)), colour), *_places(findings)]
    if first.kind in _WITH_REASONS and (first.raised or first.operator != "memory"):
        # Among many operators, the dtypes that the first one takes are no help.
        why = first.reason.cause if lacks_bfloat16(first) else first.reason.complaint
        lines.append(wrapped(why, "  Why: ", " " * 7))
    lines.append(wrapped(_advice(findings), "  Fix: ", " " * 7))
    return "\n".join(lines)


def of_handled(findings: list[Finding], colour: str | None) -> str:
    """One paragraph for all, because a test suite may provoke hundreds."""
    heading = f"{KINDS[findings[0].kind].heading} on {_products(findings)}"
    heading = wrapped(f"{heading}, and handled by the program ({_calls(findings)})")
    return "\n".join([painted(heading, colour), *_places(findings)])

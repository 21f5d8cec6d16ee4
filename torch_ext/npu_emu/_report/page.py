"""The report as one HTML file, which needs no network and no script.

The page is built as a tree, so users' text can only become text.
"""

import linecache
import os
import shlex
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from .._core.products import chip_of
from . import paragraphs, text
from .causes import causes, grouped
from .chart import chart_of, routes_of
from .finding import Finding
from .memory import CardMemory
from .memory_text import fits_in_words, holder_in_words, parts_of
from .outcome import Outcome, Verdict
from .terminal import counted, listed, printable, size

_MOST_CAUSES, _MOST_PLACES, _MOST_CHARTS, _LONGEST_TEXT = 40, 5, 8, 600
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def _tag(name: str, *content: Element | str, kind: str = "", **attributes: str) -> Element:
    element = Element(name, attributes | ({"class": kind} if kind else {}))
    for part in content:
        if isinstance(part, Element):
            element.append(part)
            continue
        words = printable(part if len(part) <= _LONGEST_TEXT else f"{part[:_LONGEST_TEXT]} …")
        if len(element):
            element[-1].tail = (element[-1].tail or "") + words
        else:
            element.text = (element.text or "") + words
    return element


def _bar(share: float, kind: str = "") -> Element:
    return _tag("div", _tag("span", style=f"width:{min(share, 1):.1%}"), kind=f"bar {kind}")


def _more(count: int, noun: str) -> list[Element]:
    words = f"The JSON report has {counted(count, f'more {noun}')}."
    return [_tag("p", words, kind="quiet")] if count > 0 else []


def _verdict(outcome: Outcome, product: str) -> Element:
    tone = "good" if outcome.verdict(product) is Verdict.OK else "notice"
    calls = outcome.counts.by_product[product]
    peak, capacity = outcome.counts.peak_memory[product], outcome.card_memory(product)
    return _tag(
        "section",
        _tag("h3", product),
        _tag("p", f"Ascend {chip_of(product)}", kind="quiet"),
        _tag("p", text.verdict_in_words(outcome, product), kind="words"),
        _bar(peak / capacity, "bad" if outcome.ran_out_of_memory(product) else ""),
        _tag("p", f"{size(peak)} of {size(capacity)}"),
        _tag("p", f"{counted(calls.judged, 'call')} judged", kind="quiet"),
        _tag("p", f"{calls.unchecked:,} without a rule", kind="quiet"),
        kind=f"verdict {tone if outcome.ok(product) else 'bad'}",
    )


def _place(findings: list[Finding], root: str) -> Element:
    first = findings[0]
    source = linecache.getline(os.path.join(root, first.file), first.line).expandtabs().strip()
    call, *details = paragraphs.place_lines(findings)
    return _tag(
        "div",
        _tag("p", call, kind="call"),
        *([_tag("pre", _tag("span", str(first.line), kind="quiet"), source)] if source else []),
        *(_tag("p", detail, kind="quiet") for detail in details),
        kind="place",
    )


def _cause(findings: list[Finding], root: str) -> Element:
    places = grouped(findings, lambda one: one.location)
    answers = [("Why", paragraphs.why(findings)), ("Fix", paragraphs.advice(findings))]
    return _tag(
        "section",
        _tag("h3", paragraphs.heading(findings)),
        *(_place(place, root) for place in places[:_MOST_PLACES]),
        *_more(len(places) - _MOST_PLACES, "place"),
        *(_tag("p", _tag("b", label), words, kind="answer") for label, words in answers if words),
        kind=f"cause {'bad' if findings[0].fails else 'notice'}",
    )


def _findings(outcome: Outcome, root: str) -> list[Element]:
    new = outcome.new_findings
    others = [one for one in new if not one.fails] + text.doubts_to_show(outcome)
    found = causes(one for one in new if one.fails) + causes(others)
    sections = [_cause(cause, root) for cause in found[:_MOST_CAUSES]]
    nothing = [] if found else [_tag("p", "There are none.", kind="quiet")]
    return [_tag("h2", "Findings"), *sections, *nothing, *_more(len(found) - _MOST_CAUSES, "cause")]


def _holders(route: list[CardMemory], number: int) -> list[Element]:
    card = route[0]
    where = f", reached at {holder_in_words(card.reached_at)}" if card.reached_at else ""
    rows = (
        _tag(
            "tr",
            _tag("td", size(held)),
            _tag("td", _bar(held / card.peak, f"route{number}")),
            _tag("td", _tag("code", source), _tag("p", name, kind="quiet")),
        )
        for name, held, source in parts_of(card)
    )
    peak = _tag("b", f"{size(card.peak)} on {listed(one.product for one in route)}")
    return [_tag("p", _tag("i", kind=f"key route{number}"), peak, where), _tag("table", *rows)]


def _card(outcome: Outcome, alike: list[list[CardMemory]]) -> Element:
    """Cards with the same peaks are shown once."""
    card = alike[0]
    chart = chart_of(card, {one.product: outcome.card_memory(one.product) for one in card})
    others = f", and {counted(len(alike) - 1, 'card')} like it" if len(alike) > 1 else ""
    tables = (part for at, route in enumerate(routes_of(card)) for part in _holders(route, at))
    return _tag("section", _tag("h3", card[0].name.capitalize() + others), chart, *tables)


def _memory(outcome: Outcome) -> list[Element]:
    if not outcome.cards:
        return []
    cards = grouped(outcome.cards, lambda one: one.name)
    cards.sort(key=lambda card: -max(one.peak for one in card))
    kinds = grouped(cards, lambda card: tuple(one.peak for one in card))
    more = "A real card needs more: it also holds workspaces, hccl's buffers and fragments."
    return [
        _tag("h2", "Memory"),
        _tag("p", f"The peak {fits_in_words(outcome, outcome.products)}. {more}"),
        *(_card(outcome, alike) for alike in kinds[:_MOST_CHARTS]),
        *_more(sum(map(len, kinds[_MOST_CHARTS:])), "card"),
    ]


def as_page(outcome: Outcome, root: str, command: list[str]) -> str:
    style = Element("style")
    style.text = Path(__file__).with_name("page.css").read_text()
    head = _tag(
        "head",
        Element("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", f"npu-emu: {shlex.join(command)}"),
        style,
    )
    notes = [*text.notes(outcome), *text.without_rule(outcome)]
    body = _tag(
        "body",
        _tag("h1", "npu-emu ", _tag("code", shlex.join(command))),
        *(_tag("p", words, kind="banner") for words in text.opening(outcome)),
        *(_tag("p", loss, kind="banner bad") for loss in [*text.endings(outcome), *outcome.losses]),
        _tag(
            "div", *(_verdict(outcome, one) for one in outcome.reported_products), kind="verdicts"
        ),
        *_memory(outcome),
        *_findings(outcome, root),
        *([_tag("h2", "Notes"), *(_tag("p", note) for note in notes)] if notes else []),
    )
    return f"<!DOCTYPE html>\n{tostring(_tag('html', head, body, lang='en'), 'unicode', 'html')}\n"

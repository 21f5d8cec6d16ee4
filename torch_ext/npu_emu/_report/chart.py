"""Draws one card's memory over a run as SVG, against the products' capacities."""

from xml.etree.ElementTree import Element, SubElement

from .causes import grouped
from .memory import CardMemory
from .terminal import listed, size

_WIDTH, _HEIGHT = 880, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 660, 14, 222  # of the plot
_LINE_OF_TEXT = 15
_FAR = 20  # a capacity that is this many times the peak would flatten the curve


def _text(chart: Element, words: str, x: float, y: float, kind: str) -> None:
    SubElement(chart, "text", {"x": f"{x:.0f}", "y": f"{y:.0f}", "class": kind}).text = words


def _level(chart: Element, y: float, kind: str) -> None:
    SubElement(chart, "path", {"d": f"M{_LEFT} {y:.1f}H{_RIGHT}", "class": kind})


def _y_of(level: float, top: float) -> float:
    return _BOTTOM - level / top * (_BOTTOM - _TOP)


def _draw_axes(chart: Element, top: float, seconds: float) -> None:
    step = 2 ** (int(top / 2.5).bit_length() - 1 if top >= 5 else 0)
    for level in range(0, int(top) + 1, step):
        y = _y_of(level, top)
        _level(chart, y, "grid")
        _text(chart, size(level), _LEFT - 8, y + 4, "end")
    for quarter in range(5):
        x = _LEFT + quarter / 4 * (_RIGHT - _LEFT)
        _text(chart, f"{float(f'{seconds * quarter / 4:.3g}'):g} s", x, _BOTTOM + 20, "middle")


def _draw_capacities(chart: Element, capacities: dict[str, int], top: float) -> None:
    last_label = 0.0
    for alike in grouped(sorted(capacities, key=lambda one: -capacities[one]), capacities.get):
        capacity = capacities[alike[0]]
        y = _y_of(capacity, top)
        if capacity <= top:
            _level(chart, y, "capacity")
        last_label = max(y + 4, last_label + _LINE_OF_TEXT)
        name = alike[0] if len(alike) == 1 else "each card"
        _text(
            chart,
            f"{name}: {size(capacity)}{'' if capacity <= top else ' ↑'}",
            _RIGHT + 10,
            last_label,
            "start",
        )


def routes_of(card: list[CardMemory]) -> list[list[CardMemory]]:
    """Products that take the same route have the same curve."""
    return grouped(card, lambda one: tuple(one.highest))


def chart_of(card: list[CardMemory], capacities: dict[str, int]) -> Element:
    """``card`` has one card's figures for each product."""
    peak = max(one.peak for one in card)
    top = 1.06 * max([peak, *(one for one in capacities.values() if one < _FAR * peak)])
    chart = Element("svg", viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img")
    SubElement(chart, "title").text = f"The memory of {card[0].name} on {listed(capacities)}"
    _draw_axes(chart, top, card[0].seconds * len(card[0].highest))
    for number, (first, *_) in reversed(list(enumerate(routes_of(card)))):
        span = (_RIGHT - _LEFT) / len(first.highest)
        heights = [f"{_y_of(level, top):.0f}" for level in first.highest]
        steps = (
            f"V{height}H{_LEFT + (at + 1) * span:.0f}"
            for at, height in enumerate(heights)
            if heights[at + 1 : at + 2] != [height]
        )
        outline = f"M{_LEFT} {_BOTTOM}{''.join(steps)}V{_BOTTOM}"
        SubElement(chart, "path", {"d": outline, "class": f"curve route{number}"})
    _draw_capacities(chart, capacities, top)
    return chart

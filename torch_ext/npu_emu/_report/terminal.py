"""Words and lines for a terminal."""

import os
import textwrap
from collections.abc import Iterable
from typing import TextIO

from .finding import as_text

RED, GREEN, YELLOW = "1;31", "1;32", "1;33"
_WIDTH = 100
_NAMED = 12  # the longest list


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def printable(text: str) -> str:
    """A name may hold control characters, which would move the cursor or hide the verdict."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in as_text(text))


def wrapped(text: str, first: str = "", rest: str = "  ") -> str:
    """Paths stay whole, so that a terminal can follow them."""
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def painted(text: str, colour: str | None) -> str:
    return f"\033[{colour}m{text}\033[0m" if colour else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[str], most: int = _NAMED) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) > most:
        distinct[most - 1 :] = [f"{len(distinct) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(distinct[:-1]), distinct[-1]]))


def size(count: float) -> str:
    power = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{round(count / 1024**power, 1):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"

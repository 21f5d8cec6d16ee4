"""Each function turns a word of the command line into its value, or says what is wrong."""

import os
import re
from argparse import ArgumentTypeError
from pathlib import Path

from .._core.native import _C
from .._core.products import PRODUCTS
from .._report.baseline import Baseline, read_baseline
from .._report.terminal import printable
from .operator_info import describe_operator

SEARCHES = "sync", "float16"


def _split(words: str) -> list[str]:
    return [word.strip() for word in words.split(",")]


def product(name: str) -> str:
    try:
        return _C.canonical_name(printable(name))
    except ValueError as error:
        raise ArgumentTypeError(error) from None


def products(names: str) -> list[str]:
    groups = (PRODUCTS if name.lower() == "all" else [product(name)] for name in _split(names))
    try:
        return list(dict.fromkeys(one for group in groups for one in group))
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error}, or all") from None


def searches(names: str) -> list[str]:
    for name in _split(names.lower()):
        if name not in SEARCHES:
            raise ArgumentTypeError(f"'{name}' is neither {' nor '.join(SEARCHES)}")
    return _split(names.lower())


def report(name: str) -> Path:
    """Checked now, because the run may take hours."""
    path = Path(name).absolute()
    if path.suffix not in (".json", ".sarif", ".html"):
        raise ArgumentTypeError(f"'{name}' must end in .json, .sarif or .html")
    if path.is_dir():
        raise ArgumentTypeError(f"'{name}' is a directory")
    if not path.parent.is_dir():
        raise ArgumentTypeError(f"no such directory: {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ArgumentTypeError(f"no permission to write {name}")
    return path


def baseline(name: str) -> Baseline:
    try:
        return read_baseline(Path(name))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ArgumentTypeError(f"cannot read {name}: {cause}") from None


def operator(name: str) -> str:
    try:
        return describe_operator(printable(name))
    except ValueError as error:
        raise ArgumentTypeError(error) from None


def cards(text: str) -> int:
    most = _C.device.MOST_CARDS
    if not (text.isdecimal() and 1 <= int(text) <= most):
        raise ArgumentTypeError(f"'{text}' is not a number from 1 to {most}")
    return int(text)


def size(text: str) -> int:
    """32G is 32GiB, as for Docker. Only 32GB counts in thousands."""
    if parts := re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])(I?B?)|B)?", text.strip().upper()):
        number, prefix, unit = parts.groups()
        size = float(number) * (1000 if unit == "B" else 1024) ** " KMGT".index(prefix or " ")
        if 1 <= size < 2**63:
            return int(size)
    raise ArgumentTypeError(f"'{text}' is not a size such as 32GiB or 500MB")


def script(path: str) -> str:
    if not os.path.isfile(path):
        raise ArgumentTypeError(f"no such script: {path}")
    return path

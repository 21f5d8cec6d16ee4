"""Marks and ranges for Huawei's profiler, which is not here to read them."""

import itertools
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_range_ids = itertools.count(1)
_open_ranges: Counter[tuple[int, str]] = Counter()  # by thread and domain


class mstx:
    """None of these has an effect, or raises."""

    @staticmethod
    def mark(message: str, stream: Any = None, domain: str = "default") -> None:
        """Mark a moment."""

    @staticmethod
    def range_start(message: str, stream: Any = None, domain: str = "default") -> int:
        """Start a range, and return its number."""
        return next(_range_ids)

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        """End the range of that number."""

    @staticmethod
    def range_push(message: str, stream: Any = None, domain: str = "default") -> int:
        """Start a nested range, and return its depth, which counts from 0."""
        key = threading.get_ident(), str(domain)
        _open_ranges[key] += 1
        return _open_ranges[key] - 1

    @staticmethod
    def range_pop(domain: str = "default") -> int:
        """End the innermost nested range, and return its depth, or -1 if there is none."""
        key = threading.get_ident(), str(domain)
        depth = _open_ranges[key] - 1
        _open_ranges[key] = max(depth, 0)
        return depth

    @staticmethod
    def mstx_range(message: str, stream: Any = None, domain: str = "default") -> Any:
        """Return a decorator that makes each call a range."""
        return mstx.annotate(message, stream, domain)

    @staticmethod
    @contextmanager
    def annotate(message: str = "", stream: Any = None, domain: str = "default") -> Iterator[None]:
        """Make a ``with`` block, or each call of a decorated function, a range."""
        yield

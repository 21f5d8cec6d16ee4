"""Capturing calls, and repeating them on the same memory without the program's Python."""

import itertools
from contextlib import ExitStack

import torch

from npu_emu._core.native import _C

from . import streams

_Pool = tuple[int, int]
_pool_numbers = itertools.count(1)


def graph_pool_handle() -> _Pool:
    """Return a new token for ``pool``. Graphs share no memory, so it has no effect."""
    return 0, next(_pool_numbers)


def is_current_stream_capturing() -> bool:
    """Return whether this thread is capturing a graph."""
    return _C.device.is_capturing()


class NPUGraph:
    """The calls that one thread makes on the device during a capture."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget the capture, and let go of its memory."""
        self._graph = _C.device.Graph()
        self._pool = graph_pool_handle()

    def capture_begin(self, pool: _Pool | None = None, capture_error_mode: str = "global") -> None:
        """Start capturing. Until the end, reading a value on the host is an error."""
        self._graph.begin()
        self._pool = pool or self._pool

    def capture_end(self) -> None:
        """Stop capturing, and give the tensors that existed before it their old values."""
        self._graph.end()

    def replay(self) -> None:
        """Repeat the captured calls, with new random numbers."""
        self._graph.replay()

    def pool(self) -> _Pool:
        """Return the token of this graph's memory."""
        return self._pool


class graph:
    """Capture a ``with`` block into ``npu_graph``."""

    def __init__(
        self,
        npu_graph: NPUGraph,
        pool: _Pool | None = None,
        stream: torch.Stream | None = None,
        capture_error_mode: str = "global",
    ) -> None:
        self.npu_graph = npu_graph
        self.pool = pool
        self.capture_stream = stream
        self.capture_error_mode = capture_error_mode

    def __enter__(self) -> None:
        with ExitStack() as entered:
            entered.enter_context(streams.stream(self.capture_stream))
            self.npu_graph.capture_begin(self.pool, self.capture_error_mode)
            entered.callback(self.npu_graph.capture_end)
            self._entered = entered.pop_all()

    def __exit__(self, *error: object) -> None:
        self._entered.close()

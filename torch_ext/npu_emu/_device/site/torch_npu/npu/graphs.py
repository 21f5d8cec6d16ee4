"""Capturing calls, and repeating them on the same memory without the program's Python."""

import itertools
import warnings
from contextlib import ExitStack
from typing import Any, NoReturn

import torch

from npu_emu._core.native import _C
from npu_emu._core.notices import not_emulated

from . import streams

_Pool = tuple[int, int]
_pool_numbers = itertools.count(1)


def graph_pool_handle() -> _Pool:
    """Return a new token for ``pool``, which has no effect: temporaries last only for a replay."""
    return 0, next(_pool_numbers)


def is_current_stream_capturing() -> bool:
    """Return whether this thread is capturing a graph."""
    return _C.graphs.is_capturing()


class NPUGraph:
    """The calls that one thread makes on the device during a capture."""

    def __init__(self) -> None:
        self._graph = _C.graphs.Graph()
        self._pool = graph_pool_handle()

    def __del__(self) -> None:
        if self._graph.forget_paused_replays():
            warnings.warn("An NPUGraph was deleted before its paused replay ended", stacklevel=2)

    def reset(self) -> None:
        """Forget the capture and any paused replay, and let go of their memory."""
        self._graph.forget_paused_replays()
        self._graph = _C.graphs.Graph()
        self._pool = graph_pool_handle()

    def capture_begin(self, pool: _Pool | None = None, capture_error_mode: str = "global") -> None:
        """Start capturing, on a stream other than the default one."""
        self._graph.begin()
        self._pool = pool or self._pool

    def capture_end(self) -> None:
        """Stop capturing. Older tensors and the generators are as they were before the capture."""
        self._graph.end(False)

    def replay(self) -> None:
        """Repeat the captured calls. Pause, and return, at an unset :class:`ExternalEvent`."""
        self._graph.replay()

    def update(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise ``NotImplementedError``."""
        advice = "Use graph_task_update_begin and graph_task_update_end."
        raise not_emulated("NPUGraph.update", "NPUGraph.update is not emulated.", advice)

    def pool(self) -> _Pool:
        """Return the token of this graph's memory."""
        return self._pool


class graph:
    """Capture a ``with`` block into ``npu_graph``, by default on a new stream."""

    def __init__(
        self,
        npu_graph: NPUGraph,
        pool: _Pool | None = None,
        stream: torch.Stream | None = None,
        auto_dispatch_capture: bool = False,
        capture_error_mode: str = "global",
    ) -> None:
        self.npu_graph = npu_graph
        self.pool = pool
        self.capture_stream = streams.Stream() if stream is None else stream
        self.capture_error_mode = capture_error_mode

    def __enter__(self) -> None:
        with ExitStack() as entered:
            entered.enter_context(self.capture_stream)
            self.npu_graph.capture_begin(self.pool, self.capture_error_mode)
            self._entered = entered.pop_all()

    def __exit__(self, error_type: type[BaseException] | None, *error: object) -> None:
        with self._entered:
            if error_type is None:
                self.npu_graph.capture_end()
            else:
                self.npu_graph._graph.end(True)


def graph_task_group_begin(stream: torch.Stream) -> None:
    """In a capture, start a group of calls that an update can replace."""
    _C.graphs.begin_task_group()


def graph_task_group_end(stream: torch.Stream) -> object:
    """End the group, and return its handle."""
    return _C.graphs.end_task_group()


def graph_task_update_begin(stream: torch.Stream, handle: object) -> None:
    """Outside a capture, start the calls that replace a group's. They write nothing now."""
    _C.graphs.begin_update(handle)


def graph_task_update_end(stream: torch.Stream) -> None:
    """End the update. It holds for every later replay, and for one that is paused."""
    _C.graphs.end_update()


class ExternalEvent:
    """A flag that a replay can wait for. In a capture, each call becomes a step of the graph."""

    def __init__(self) -> None:
        self._flag = _C.graphs.ExternalEvent()

    def record(self, stream: torch.Stream | None = None) -> None:
        """Set the flag, and resume the replays that wait for it."""
        with streams.stream(stream):
            self._flag.record()

    def reset(self, stream: torch.Stream | None = None) -> None:
        """Clear the flag."""
        with streams.stream(stream):
            self._flag.reset()

    def wait(self, stream: torch.Stream | None = None) -> None:
        """Pause the stream until the flag is set."""
        with streams.stream(stream):
            self._flag.wait()

"""Streams and events. A call's work is done when it returns, unless a replay is paused."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.types import Device

from ._cards import index_of


class Stream(torch.Stream):
    """A stream on a card, by default the current one. Its priority has no effect."""

    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> "Stream":
        new: Any = super().__new__
        if identity:
            return new(cls, **identity)
        return new(cls, torch.device("npu", index_of(device)), priority=priority)


class _EventType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Event) and instance.device.type == "npu"


class Event(torch.Event, metaclass=_EventType):
    """A mark in a stream. With ``enable_timing``, it notes the host's time."""

    def __new__(
        cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> Any:
        # torch's own class, since elapsed_time refuses any other.
        return torch.Event(
            "npu", enable_timing=enable_timing, blocking=blocking, interprocess=interprocess
        )


def _stream_like(known: torch.Stream, stream_id: int) -> Stream:
    return Stream(
        stream_id=stream_id, device_index=known.device_index, device_type=known.device_type
    )


def current_stream(device: Device = None) -> Stream:
    """Return this thread's stream on a card."""
    current = torch.accelerator.current_stream(index_of(device))
    return _stream_like(current, current.stream_id)


def default_stream(device: Device = None) -> Stream:
    """Return the stream that a card starts with."""
    return _stream_like(current_stream(device), 0)


def set_stream(stream: torch.Stream | None) -> None:
    """Select a stream, and its card, on this thread. ``None`` does nothing."""
    if stream is not None:
        torch.accelerator.set_stream(stream)


def stream(stream: torch.Stream | None) -> AbstractContextManager[object]:
    """Select a stream, and its card, inside a ``with`` block. ``None`` does nothing."""
    return nullcontext() if stream is None else stream

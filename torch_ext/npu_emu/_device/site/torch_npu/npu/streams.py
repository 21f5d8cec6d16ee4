"""Streams and events. A call's work is done when it returns, unless a replay is paused."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Event as _TorchEvent
from torch.accelerator import current_stream as _current_stream
from torch.accelerator import set_stream as _set_stream
from torch.types import Device

from ._cards import index_of


class _EventType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if cls is not Event:
            return super().__instancecheck__(instance)
        return isinstance(instance, _TorchEvent) and instance.device.type == "npu"


class Event(_TorchEvent, metaclass=_EventType):
    """A mark in a stream. With ``enable_timing``, it notes the host's time."""

    def __new__(
        cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> Any:
        # torch's own class where possible, since torch's methods take no other as an argument.
        new: Any = _TorchEvent.__new__
        options = {
            "enable_timing": enable_timing,
            "blocking": blocking,
            "interprocess": interprocess,
        }
        return new(_TorchEvent if cls is Event else cls, "npu", **options)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        """A subclass may pass its arguments on. ``__new__`` has used them."""

    def elapsed_time(self, end_event: _TorchEvent) -> float:
        """Return the milliseconds from this event to another."""
        now = _TorchEvent("npu", enable_timing=True)
        now.record(default_stream())
        return _TorchEvent.elapsed_time(self, now) - _TorchEvent.elapsed_time(end_event, now)


class Stream(torch.Stream):
    """A stream on a card, by default the current one. Its priority has no effect."""

    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> "Stream":
        new: Any = super().__new__
        if identity:
            return new(cls, **identity)
        return new(cls, torch.device("npu", index_of(device)), priority=priority)

    @property
    def npu_stream(self) -> int:
        """A number that stands for the stream. It is no address."""
        return (self.stream_id << 8 | self.device_index) + 1

    def record_event(self, event: _TorchEvent | None = None) -> _TorchEvent:
        """Record an event, by default a new one, and return it."""
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: _TorchEvent) -> None:
        """Make later work wait for the event."""
        event.wait(self)

    def wait_stream(self, stream: torch.Stream) -> None:
        """Make later work wait for what the other stream has been given so far."""
        self.wait_event(stream.record_event())


def _stream_like(known: torch.Stream, stream_id: int) -> Stream:
    return Stream(
        stream_id=stream_id, device_index=known.device_index, device_type=known.device_type
    )


def current_stream(device: Device = None) -> Stream:
    """Return this thread's stream on a card."""
    current = _current_stream(index_of(device))
    return _stream_like(current, current.stream_id)


def default_stream(device: Device = None) -> Stream:
    """Return the stream that a card starts with."""
    return _stream_like(current_stream(device), 0)


def set_stream(stream: torch.Stream | None) -> None:
    """Select a stream, and its card, on this thread. ``None`` does nothing."""
    if stream is not None:
        _set_stream(stream)


def stream(stream: torch.Stream | None) -> AbstractContextManager[object]:
    """Select a stream, and its card, inside a ``with`` block. ``None`` does nothing."""
    if isinstance(stream, torch.Stream):  # a new object: torch 2.9 cannot enter one object twice
        return _stream_like(stream, stream.stream_id)
    return stream or nullcontext()  # vllm-ascend's tests pass a mock of a stream

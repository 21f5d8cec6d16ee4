"""Each card's account of its memory. Nothing is cached, so what is reserved is allocated."""

from typing import Any

import torch
from torch.types import Device

from npu_emu._core.native import _C

from ._cards import card, index_of


def memory_stats(device: Device = None) -> dict[str, Any]:
    """Return a card's counters, under the keys of ``torch.cuda.memory_stats``."""
    return torch.accelerator.memory_stats(index_of(device))


def memory_allocated(device: Device = None) -> int:
    """Return the bytes that tensors hold on a card."""
    return torch.accelerator.memory_allocated(index_of(device))


def max_memory_allocated(device: Device = None) -> int:
    """Return the peak of :func:`memory_allocated`."""
    return torch.accelerator.max_memory_allocated(index_of(device))


def memory_reserved(device: Device = None) -> int:
    """Return the bytes that the allocator holds on a card."""
    return torch.accelerator.memory_reserved(index_of(device))


def max_memory_reserved(device: Device = None) -> int:
    """Return the peak of :func:`memory_reserved`."""
    return torch.accelerator.max_memory_reserved(index_of(device))


def reset_peak_memory_stats(device: Device = None) -> None:
    """Start a card's peaks again from what it holds now."""
    torch.accelerator.reset_peak_memory_stats(index_of(device))


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """Return a card's free and total bytes. Other processes of a run take from the free ones."""
    return _C.memory.free_memory(index_of(device)), card()["memory"]


def empty_cache() -> None:
    """Do nothing, since nothing is cached."""


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    """Let this process use only a part of a card's memory."""
    if not isinstance(fraction, float):
        raise TypeError("Invalid type for fraction argument, must be `float`")
    if not 0 <= fraction <= 1:
        raise ValueError(f"Invalid fraction value: {fraction}. Allowed range: 0~1")
    _C.memory.set_fraction(fraction, index_of(device))

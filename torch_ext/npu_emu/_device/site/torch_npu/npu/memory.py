"""Each card's account of its memory. Nothing is cached, so what is reserved is allocated."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from torch.accelerator import empty_cache as _empty_cache
from torch.accelerator import memory_stats as _memory_stats
from torch.accelerator import reset_peak_memory_stats as _reset_peaks
from torch.types import Device

from npu_emu._core.native import _C
from npu_emu._core.notices import not_emulated

from ._cards import card, index_of

_Result = TypeVar("_Result")


def memory_stats(device: Device = None) -> dict[str, Any]:
    """Return a card's counters, under the keys of ``torch.cuda.memory_stats``."""
    return _memory_stats(index_of(device))


def memory_allocated(device: Device = None) -> int:
    """Return the bytes that tensors hold on a card."""
    return memory_stats(device)["allocated_bytes.all.current"]


def max_memory_allocated(device: Device = None) -> int:
    """Return the peak of :func:`memory_allocated`."""
    return memory_stats(device)["allocated_bytes.all.peak"]


def memory_reserved(device: Device = None) -> int:
    """Return the bytes that the allocator holds on a card."""
    return memory_stats(device)["reserved_bytes.all.current"]


def max_memory_reserved(device: Device = None) -> int:
    """Return the peak of :func:`memory_reserved`."""
    return memory_stats(device)["reserved_bytes.all.peak"]


def reset_peak_memory_stats(device: Device = None) -> None:
    """Start a card's peaks again from what it holds now."""
    _reset_peaks(index_of(device))


def _deprecated(successor: Callable[[Device], _Result]) -> Callable[..., _Result]:
    @wraps(successor)
    def older_spelling(device: Device = None) -> _Result:
        warnings.warn(f"Use torch.npu.{successor.__name__} instead", FutureWarning, stacklevel=2)
        return successor(device)

    return older_spelling


memory_cached = _deprecated(memory_reserved)
max_memory_cached = _deprecated(max_memory_reserved)
reset_max_memory_allocated = reset_max_memory_cached = _deprecated(reset_peak_memory_stats)


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    """Return a small table of a card's memory, in bytes."""
    stats = memory_stats(device)
    lines = [f"{f'NPU {index_of(device)}':<18}{'Current':>18}{'Peak':>18}"]
    for kind in "allocated", "reserved":
        current, peak = (stats[f"{kind}_bytes.all.{when}"] for when in ("current", "peak"))
        lines.append(f"{f'{kind.title()} memory':<18}{current:>18,}{peak:>18,}")
    return "\n".join(lines)


def mem_get_info(device: Device = None) -> tuple[int, int]:
    """Return a card's free and total bytes. Other processes of a run take from the free ones."""
    return _C.memory.free_memory(index_of(device)), card()["memory"]


def empty_cache() -> None:
    """Give the host back the memory that npu_emu keeps. The card's account does not change."""
    _empty_cache()


def ipc_collect() -> None:
    """Do nothing, since no tensor is shared with another process."""


def _set_allocator_settings(env: str) -> None:
    """Do nothing, since the emulated allocator has no settings."""


class NPUPluggableAllocator:
    """Annotations name this class. Making one raises ``NotImplementedError``."""

    def __init__(self, path_to_so_file: str, alloc_fn_name: str, free_fn_name: str) -> None:
        name = "torch.npu.memory.NPUPluggableAllocator"
        raise not_emulated(name, f"{name} is not emulated.", "In vLLM, leave sleep mode off.")


def set_per_process_memory_fraction(fraction: float, device: Device = None) -> None:
    """Let this process use only a part of a card's memory."""
    if not isinstance(fraction, float):
        raise TypeError("Invalid type for fraction argument, must be `float`")
    if not 0 <= fraction <= 1:
        raise ValueError(f"Invalid fraction value: {fraction}. Allowed range: 0~1")
    _C.memory.set_fraction(fraction, index_of(device))

"""Takes back the writes of a Triton kernel that a capture cannot see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch

# For each function of the interpreter that writes: its addresses, its values and its mask.
_WRITERS: dict[str, Callable[..., tuple[Any, Any, Any]]] = {
    "store": lambda addresses, values, mask: (addresses, values, mask),
    "atomic_rmw": lambda operation, addresses, values, mask, order: (addresses, values, mask),
    "atomic_cas": lambda addresses, expected, values, order: (addresses, values, addresses != 0),
}


@contextmanager
def undoing_writes_outside(tensors: list[torch.Tensor], memory: Any) -> Iterator[None]:
    """A capture restores a kernel's tensors, but the kernel may also write to an address that it
    reads from a table. ``memory`` is the interpreter's module of loads and stores."""
    storages = [tensor.untyped_storage() for tensor in tensors]
    known = [(one.data_ptr(), one.data_ptr() + one.nbytes()) for one in storages]
    overwritten = []

    def saving_first(name: str) -> Callable[..., Any]:
        write = getattr(memory, name)

        def save_and_write(*arguments: Any) -> Any:
            addresses, values, mask = _WRITERS[name](*arguments)
            for start, end in known:
                mask = mask & ((addresses < start) | (addresses >= end))
            if mask.any():
                old_values = memory.load(addresses, mask, values, values.dtype)
                overwritten.append((addresses, old_values, mask))
            return write(*arguments)

        return save_and_write

    writers: dict[str, Any] = {name: saving_first(name) for name in _WRITERS}
    try:
        with patch.multiple(memory, **writers):
            yield
    finally:
        for write in reversed(overwritten):
            memory.store(*write)

"""Numbers the places at which a process takes memory on a card. The ledgers hold those numbers."""

import io
import json
import linecache
import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch

from .place import called_modules, current_place, library_line, library_place

_MOST_FOR_SMALL_TENSORS = 512  # the other half of a ledger's places is kept for large tensors


class Holder(NamedTuple):
    """The fields mean what those of a finding do."""

    file: str
    line: int
    function: str
    library: str | None = None
    module: str | None = None
    """With ``*`` for each number, so that the layers of a model are one holder."""
    module_type: str | None = None
    model_type: str | None = None
    source: str = ""
    """The text of the library's line, or else of the user's."""


def _file_of(folder: Path, process: int) -> Path:
    return folder / f"{process}.holders"


def read_holders(folder: Path, process: int) -> dict[int, Holder]:
    holders = {}
    with suppress(OSError, ValueError):  # the report then counts the rest as other tensors
        for line in _file_of(folder, process).read_text().splitlines():
            number, *fields = json.loads(line)
            holders[number] = Holder(*fields)
    return holders


class Holders:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: WeakKeyDictionary[torch.nn.Module, str] = WeakKeyDictionary()
        self.clear()
        # A process that calls exec keeps its number, and must not write over its earlier files.
        earlier, process = str(time.monotonic_ns()), str(os.getpid())
        for file in folder.glob(f"{process}[-.]*"):
            if file.suffix in (".holders", ".ledger"):
                file.rename(folder / (earlier + file.name.removeprefix(process)))

    def clear(self) -> None:
        self._lock = threading.RLock()
        self._numbers: dict[Holder, int] = {}

    def _module(self) -> tuple[str, ...]:
        modules = list(called_modules())
        if not modules:
            return ()
        inner, outer = modules[0], modules[-1]
        with suppress(TypeError):  # a module with an __eq__ of its own cannot be a key
            if inner not in self._paths:
                self._paths[inner] = ""
                for path, module in outer.named_modules():
                    self._paths[module] = re.sub(r"(?<=\.)\d+\b", "*", path)
            return self._paths[inner], type(inner).__name__, type(outer).__name__
        return ()

    def current(self, is_small: bool) -> int:
        """Return the number of the place that is taking memory now, or 0 for a minor one."""
        place = current_place()
        library = library_place(place)
        holder = Holder(*place.user, library_line(library), *self._module())
        with self._lock:
            if holder not in self._numbers:
                if is_small and len(self._numbers) >= _MOST_FOR_SMALL_TENSORS:
                    return 0
                self._numbers[holder] = len(self._numbers) + 1
                is_plumbing = (holder.library or "").startswith(("torch/autograd/", "torch/_"))
                telling = library if library and not is_plumbing else place.user
                source = linecache.getline(telling.file, telling.number).strip()
                line = json.dumps([self._numbers[holder], *holder._replace(source=source)]) + "\n"
                with suppress(OSError), io.FileIO(_file_of(self._folder, os.getpid()), "a") as file:
                    file.write(line.encode())
            return self._numbers[holder]

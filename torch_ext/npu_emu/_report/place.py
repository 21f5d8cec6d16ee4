"""Finds the line of the user's own code that led to a call, and the module that was running."""

import inspect
import os
import site
import sysconfig
from collections.abc import Iterator
from itertools import islice
from types import FrameType
from typing import Literal, NamedTuple

import torch

from .._core.native import PACKAGE
from .._torch.frames import (
    GRAPH_CODE,
    called_module,
    caller_of_backward,
    module_of,
    traced_lines,
    traced_module,
)

_OURS = f"{PACKAGE}{os.sep}", str(PACKAGE.with_name("_npu_emu_pytest.py"))
_TORCH = f"{torch.__path__[0]}{os.sep}"
_INSTALLED = tuple(
    f"{path}{os.sep}" for path in (*site.getsitepackages(), site.getusersitepackages())
)
_STANDARD = (f"{sysconfig.get_path('stdlib')}{os.sep}", "<frozen ")
_LAUNCHERS = sysconfig.get_path("scripts")

_Owner = Literal["user", "generated", "package", "torch", "graph", "nobody"]


def _owner_of(file: str) -> _Owner:
    if file.startswith(_OURS):
        return "nobody"
    if file.startswith(GRAPH_CODE):
        return "graph"
    if file.startswith(_TORCH):
        return "torch"
    if file.startswith(_INSTALLED) or f"{os.sep}site-packages{os.sep}" in file:
        return "package"
    is_standard = file.startswith(_STANDARD) or os.path.dirname(file) == _LAUNCHERS
    if is_standard:
        return "nobody"
    return "generated" if file.startswith("<") and file.endswith(">") else "user"


class _Owners(dict[str, _Owner]):
    """Caches the owner of each file, so that a frame costs only one lookup."""

    def __missing__(self, file: str) -> _Owner:
        return self.setdefault(file, _owner_of(file))


_OWNERS = _Owners()


class Line(NamedTuple):
    file: str
    number: int
    function: str


class Place(NamedTuple):
    """If no code of the user's is on the stack, ``user`` holds a package's line."""

    user: Line
    package: Line | None


def _stack() -> Iterator[FrameType]:
    """From the innermost frame outwards, and on from autograd's thread to the one it serves."""
    for start in inspect.currentframe, caller_of_backward:
        frame = start()
        while frame is not None:
            yield frame
            frame = frame.f_back


_TRACED: dict[tuple[str, int], list[Line]] = {}


def _lines(*owners: _Owner) -> Iterator[Line]:
    """A graph's frame stands for the lines that its call was traced from."""
    for frame in _stack():
        code, number = frame.f_code, frame.f_lineno or 0
        owner = _OWNERS[code.co_filename]
        if owner in owners:
            yield Line(code.co_filename, number, code.co_name)
        elif owner == "graph":
            key = code.co_filename, number
            if key not in _TRACED:
                _TRACED[key] = list(map(Line._make, traced_lines(frame)))
            yield from (line for line in _TRACED[key] if _OWNERS[line.file] in owners)


def current_place() -> Place:
    """Return the innermost line outside installed packages, and the innermost inside one.

    Code without a file, as from ``exec`` or a dataclass, is placed at its caller. If no file of
    the user's calls it, it is the program itself, as under ``python -c``.
    """
    package = without_file = None
    for line in _lines("user", "generated", "package"):
        owner = _OWNERS[line.file]
        if owner == "user":
            return Place(line, package)
        if owner == "generated":
            without_file = without_file or Place(line, package)
        else:
            package = package or line
    return without_file or Place(package or Line("<unknown>", 0, ""), None)


def generated_code() -> list[tuple[str, str]]:
    """Return the name and the function of the user's innermost code, if it has no file."""
    lines = islice(_lines("user", "generated"), 1)
    return [(line.file, line.function) for line in lines if _OWNERS[line.file] == "generated"]


def library_place(place: Place) -> Line | None:
    """Return the package's line, or else torch's."""
    line = place.package or next(_lines("user", "generated", "package", "torch"), None)
    is_users = line is None or line == place.user or _OWNERS[line.file] == "generated"
    return None if is_users else line


def library_line(line: Line | None) -> str | None:
    """Return ``file:line``, by the path that imports the file."""
    return line and f"{line.file.rpartition(f'-packages{os.sep}')[2]}:{line.number}"


def called_modules() -> Iterator[torch.nn.Module]:
    """From the innermost outwards."""
    return (module for module in map(called_module, _stack()) if module is not None)


class RunningModule(NamedTuple):
    path: str | None = None
    """The module's path in the outermost module that holds it."""
    type: str | None = None
    outermost_type: str | None = None


def running_module() -> RunningModule:
    """Return the innermost module that is running."""
    modules: list[torch.nn.Module] = []
    for frame in _stack():
        if _OWNERS[frame.f_code.co_filename] == "graph" and not modules:
            return RunningModule(*traced_module(frame) or ())
        if (module := module_of(frame)) is not None:
            modules.append(module)
    for outer in reversed(modules):
        for path, module in outer.named_modules():
            if module is modules[0]:
                return RunningModule(path, type(module).__name__, type(outer).__name__)
    return RunningModule()

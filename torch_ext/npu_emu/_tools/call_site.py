"""Finds the line of the user's own code that led to a call."""

import inspect
import os
import site
import sysconfig
from typing import Literal

import torch

from .._core.native import PACKAGE

_OURS = tuple(f"{path}{os.sep}" for path in (PACKAGE, torch.__path__[0]))
_INSTALLED = tuple(
    f"{path}{os.sep}" for path in (*site.getsitepackages(), site.getusersitepackages())
)
# The last is the code that torch generates for a graph.
_STANDARD = (f"{sysconfig.get_path('stdlib')}{os.sep}", "<frozen ", "<eval_with_key>")


_Owner = Literal["user", "package", "neither"]


class _Owners(dict[str, _Owner]):
    """Whose each file is. A lookup is all that a frame may cost."""

    def __missing__(self, file: str) -> _Owner:
        if file.startswith(_INSTALLED) and not file.startswith(_OURS):
            return self.setdefault(file, "package")
        return self.setdefault(file, "neither" if file.startswith(_OURS + _STANDARD) else "user")


_OWNERS = _Owners()


def call_site() -> bytes:
    """``file:line`` of the innermost frame outside installed packages, or else outside torch."""
    in_a_package = None
    frame = inspect.currentframe()
    while frame is not None and (owner := _OWNERS[frame.f_code.co_filename]) != "user":
        if in_a_package is None and owner == "package":
            in_a_package = frame
        frame = frame.f_back
    frame = frame or in_a_package
    return os.fsencode(f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "<unknown>:0")

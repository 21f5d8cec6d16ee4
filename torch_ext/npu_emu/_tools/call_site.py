"""Finds the line of the user's own code that led to a call."""

import inspect
import os
import site
import sysconfig

import torch

from .._core.native import PACKAGE

_OURS = tuple(f"{path}{os.sep}" for path in (PACKAGE, torch.__path__[0]))
_INSTALLED = tuple(
    f"{path}{os.sep}" for path in (*site.getsitepackages(), site.getusersitepackages())
)
# The last is the code that torch generates for a graph.
_STANDARD = (f"{sysconfig.get_path('stdlib')}{os.sep}", "<frozen ", "<eval_with_key>")


def call_site() -> bytes:
    """``file:line`` of the innermost frame outside installed packages, or else outside torch."""
    in_a_package = None
    frame = inspect.currentframe()
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(_OURS):
            pass
        elif file.startswith(_INSTALLED):
            in_a_package = in_a_package or frame
        elif not file.startswith(_STANDARD):
            break
        frame = frame.f_back
    frame = frame or in_a_package
    return os.fsencode(f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "<unknown>:0")

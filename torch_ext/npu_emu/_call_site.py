"""Finds the line of the user's own code that led to a call."""

import os
import site
import sysconfig
import traceback

import torch

from ._native import PACKAGE

_OURS = tuple(f"{path}{os.sep}" for path in (PACKAGE, torch.__path__[0]))
_INSTALLED = tuple(
    f"{path}{os.sep}" for path in (*site.getsitepackages(), site.getusersitepackages())
)
_STANDARD = (f"{sysconfig.get_path('stdlib')}{os.sep}", "<frozen ")


def call_site() -> str:
    """``file:line`` of the innermost frame outside installed packages, or else outside torch."""
    in_a_package = None
    for frame, line in traceback.walk_stack(None):
        file = frame.f_code.co_filename
        if file.startswith(_OURS):
            continue
        if file.startswith(_INSTALLED):
            in_a_package = in_a_package or f"{file}:{line}"
        elif not file.startswith(_STANDARD):
            return f"{file}:{line}"
    return in_a_package or "<unknown>:0"

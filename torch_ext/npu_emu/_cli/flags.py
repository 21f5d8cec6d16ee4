"""Compiler and linker flags for programs that use the C interface."""

from pathlib import Path

import torch

from .._core.native import PACKAGE


def cflags() -> list[str]:
    return [f"-I{PACKAGE / 'include'}"]


def ldflags() -> list[str]:
    directories = PACKAGE, Path(torch.__file__).parent / "lib"
    # A program's run path serves only the libraries that it names itself, so it names torch's too.
    libraries = "-lnpu_emu", "-ltorch_cpu", "-lc10"
    return [
        *(flag for path in directories for flag in (f"-L{path}", f"-Wl,-rpath,{path}")),
        *("-Wl,--push-state,--no-as-needed", *libraries, "-Wl,--pop-state"),
    ]

"""npu_emu's ``torchair``: the device's backend for ``torch.compile``."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch_npu  # noqa: F401 - turns the device on

from npu_emu._torch.npu_compiler import npu_backend as _npu_backend
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

__all__ = ["CompilerConfig", "get_npu_backend"]


class CompilerConfig(SimpleNamespace):
    """Options for the card's graph compiler. Any may be set, at any depth, and none has effect."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, CompilerConfig())


def get_npu_backend(compiler_config: CompilerConfig | None = None) -> Callable[..., Any]:
    """Return the backend that ``torch.compile`` also knows as ``"npu"``."""
    return _npu_backend


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torchair", name))

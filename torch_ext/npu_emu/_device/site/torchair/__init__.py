"""npu_emu's ``torchair``: the device's backend for ``torch.compile``."""

from collections.abc import Callable
from typing import Any

import torch_npu  # noqa: F401 - turns the device on

from npu_emu._torch.npu_compiler import npu_backend as _npu_backend
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

from . import configs
from .configs.compiler_config import CompilerConfig

__all__ = ["CompilerConfig", "configs", "get_npu_backend"]


def get_npu_backend(
    compiler_config: CompilerConfig | None = None, custom_decompositions: Any = None
) -> Callable[..., Any]:
    """Return the backend that ``torch.compile`` knows as ``"npu"``. No option has an effect."""
    return _npu_backend


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torchair", name))

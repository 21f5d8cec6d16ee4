"""npu_emu's ``torchair``: the device's backend for ``torch.compile``."""

from collections.abc import Callable, Iterable
from typing import Any

import torch_npu  # noqa: F401 - turns the device on

from npu_emu._torch.npu_compiler import npu_backend as _npu_backend
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

from . import configs
from .configs.compiler_config import CompilerConfig

__all__ = ["CompilerConfig", "configs", "get_npu_backend", "register_replacement"]


def get_npu_backend(
    compiler_config: CompilerConfig | None = None, custom_decompositions: Any = None
) -> Callable[..., Any]:
    """Return the backend that ``torch.compile`` knows as ``"npu"``. No option has an effect."""
    return _npu_backend


def register_replacement(
    search_fn: Callable[..., Any],
    replace_fn: Callable[..., Any],
    example_inputs: Iterable[Any],
    trace_fn: Callable[..., Any] | None = None,
    extra_check: Callable[..., bool] | None = None,
    search_fn_pattern: Any = None,
    scalar_workaround: dict[str, float] | None = None,
    skip_duplicates: bool = False,
) -> None:
    """Accept a pattern for the card's compiler. Our backend runs a graph as it was traced."""


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torchair", name))

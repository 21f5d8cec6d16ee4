"""Makes ``npu_emu.torch_npu`` answer as ``torch_npu``."""

import sys
from typing import Any, TypeVar

import torch

from .. import torch_npu
from .._core.native import _C

_T = TypeVar("_T")


def _stay_on_cpu(self: _T, *args: Any, **kwargs: Any) -> _T:
    return self


def install_torch_npu() -> None:
    """Stand in for ``torch_npu`` in this process. Calling it again is harmless.

    ``import torch_npu`` then gives :mod:`npu_emu.torch_npu`, its functions also answer as
    ``torch.ops.npu.*``, and ``Tensor.npu()`` and ``Module.npu()`` return the CPU object.

    Raises:
        RuntimeError: Another ``torch_npu``, the real one or a mock, is already imported.
    """
    present = sys.modules.get("torch_npu")
    if present is not None and present is not torch_npu:
        raise RuntimeError(f"another torch_npu is already imported: {present!r}")
    _C.define_torch_npu_operators()
    torch.Tensor.npu = _stay_on_cpu  # type: ignore[attr-defined]
    torch.nn.Module.npu = _stay_on_cpu  # type: ignore[attr-defined]
    sys.modules["torch_npu"] = torch_npu

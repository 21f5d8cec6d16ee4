"""Makes ``npu_emu.torch_npu`` answer as ``torch_npu``, unless the device does."""

import sys
from typing import Any, TypeVar

import torch

from .. import torch_npu
from .._core.native import _C
from .opting_in import opt_in

_T = TypeVar("_T")


def _stay_on_cpu(self: _T, *args: Any, **kwargs: Any) -> _T:
    return self


def install_torch_npu(*, device: bool = False) -> None:
    """Stand in for ``torch_npu`` in this process. Calling it again is harmless.

    ``import torch_npu`` then gives :mod:`npu_emu.torch_npu`, its functions also answer as
    ``torch.ops.npu.*``, and ``Tensor.npu()`` and ``Module.npu()`` return the CPU object.

    With ``device=True``, torch gains a real "npu" device instead, which has each product's rules
    for torch's own operators too. That lasts for the process, and its children inherit it. Once
    the device is on, this function does nothing.

    Raises:
        RuntimeError: Another ``torch_npu``, the real one or a mock, is already imported. Or the
            device is asked for after the CPU stand-in, or after another PrivateUse1 backend.
    """
    if _C.device.is_on():
        return
    present = sys.modules.get("torch_npu")
    if present is not None and present is not torch_npu:
        raise RuntimeError(f"another torch_npu is already imported: {present!r}")
    if device:
        opt_in()
        return
    _C.define_torch_npu_operators()
    torch.Tensor.npu = _stay_on_cpu  # type: ignore[attr-defined]
    torch.nn.Module.npu = _stay_on_cpu  # type: ignore[attr-defined]
    sys.modules["torch_npu"] = torch_npu

"""The typed Python function of the fill operator."""

from typing import SupportsComplex, SupportsFloat

import torch
from torch import Tensor


def fill_(self: Tensor, value: Tensor | SupportsComplex | SupportsFloat | complex) -> Tensor:
    """Set every element of ``self`` to ``value``, and return ``self``.

    Args:
        self: A tensor of rank 0 to 8, with any strides.
        value: A number, or a tensor of shape ``[]`` or ``[1]``.

    Raises:
        RuntimeError: The current product refuses the call.
    """
    if isinstance(value, Tensor):
        return torch.ops.npu_emu.fill_.Tensor(self, value)
    if hasattr(value, "item"):  # NumPy's
        value = value.item()
    if hasattr(value, "item"):  # NumPy's longdouble has no Python type
        value = float(value)  # type: ignore[arg-type]
    return torch.ops.npu_emu.fill_.Scalar(self, value)

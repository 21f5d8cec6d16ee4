"""The ``torch_npu`` functions behind int8 linear layers and dropout, under their own signatures.

A call that the current product would refuse raises ``RuntimeError``. A call that the device may run
but we do not emulate raises ``NotImplementedError``. Packed int4 holds eight values of the last
axis in each int32.
"""

from typing import Any

from ._functions import FUNCTIONS

__all__ = sorted(FUNCTIONS)
globals().update(FUNCTIONS)


def __getattr__(name: str) -> Any:
    raise AttributeError(f"torch_npu.{name} is not emulated; npu_emu has {', '.join(__all__)}")

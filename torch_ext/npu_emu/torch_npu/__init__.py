"""The functions of ``torch_npu``, under their own signatures. Here they take CPU tensors too.

A call that the current product would refuse raises ``RuntimeError``. A call that the device may run
but we do not emulate raises ``NotImplementedError``. Packed int4 holds eight values of the last
axis in each int32.
"""

from . import _functions, _missing

__all__ = sorted(_functions.FUNCTIONS | _functions.DTYPE_NUMBERS)
globals().update(_functions.FUNCTIONS | _functions.DTYPE_NUMBERS)


def __getattr__(name: str) -> object:
    raise AttributeError(_missing.missing("torch_npu", name))

"""The card's runtime, on integer addresses."""

import ctypes

from npu_emu._core.native import _C
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

__all__ = ["memcpy"]

_INVALID_PARAMETER = 100000


def memcpy(dst: int, dest_max: int, src: int, count: int, kind: int) -> int:
    """Copy ``count`` bytes and return 0. If they do not fit, return an error code instead.

    ``kind`` has no effect, since the emulated card's memory is the host's.
    """
    _C.graphs.refuse_waiting("acl.rt.memcpy")
    if not 0 <= count <= dest_max:
        return _INVALID_PARAMETER
    ctypes.memmove(dst, src, count)
    return 0


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("acl.rt", name))

"""The private names of the real package that libraries use."""

import torch

from npu_emu._core.native import _C

from ..npu.streams import set_stream as _set_stream
from . import _distributed_c10d as _distributed_c10d

_NPUTaskGroupHandle = _C.graphs._NPUTaskGroupHandle


def _weak_ref_tensor(t: torch.Tensor) -> torch.Tensor:
    """Return a tensor with the same memory. Unlike the real one, it keeps that memory alive."""
    return t.data


def _npu_setStream(stream_id: int, device_index: int, device_type: int) -> None:
    """Select the stream that has these numbers."""
    _set_stream(torch.Stream(stream_id, device_index, device_type))

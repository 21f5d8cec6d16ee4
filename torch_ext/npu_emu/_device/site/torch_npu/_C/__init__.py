"""The private classes of the real package that libraries name."""

from npu_emu._core.native import _C

from . import _distributed_c10d as _distributed_c10d

_NPUTaskGroupHandle = _C.graphs._NPUTaskGroupHandle

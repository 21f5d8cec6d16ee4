"""The part of CANN's Python package that vllm-ascend imports."""

from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

from . import rt

__all__ = ["rt"]


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("acl", name))

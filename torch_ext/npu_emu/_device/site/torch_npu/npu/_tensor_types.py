"""``torch.npu.FloatTensor`` and its kin, which construct, convert and answer ``isinstance``."""

from typing import Any

import torch
from torch import Tensor

from ._cards import index_of


class _TensorType(type):
    dtype: torch.dtype
    _on_host: Any

    def __call__(cls, *args: Any, device: torch.types.Device = None) -> Tensor:
        if len(args) == 1 and isinstance(args[0], cls):
            return args[0][...]
        return cls._on_host(*args).to(torch.device("npu", index_of(device)))

    def __instancecheck__(cls, instance: object) -> bool:
        is_on_card = isinstance(instance, Tensor) and instance.device.type == "npu"
        return is_on_card and instance.dtype == cls.dtype  # type: ignore[attr-defined]

    def __repr__(cls) -> str:
        return f"<class '{cls.__name__}'>"


def _like(on_host: Any) -> _TensorType:
    members = {"dtype": on_host.dtype, "layout": torch.strided, "_on_host": on_host}
    # Tensor.type reads the device and the dtype from the full name.
    return _TensorType(f"torch.npu.{on_host.__name__}", (), members)


BFloat16Tensor = _like(torch.BFloat16Tensor)
BoolTensor = _like(torch.BoolTensor)
ByteTensor = _like(torch.ByteTensor)
CharTensor = _like(torch.CharTensor)
DoubleTensor = _like(torch.DoubleTensor)
FloatTensor = _like(torch.FloatTensor)
HalfTensor = _like(torch.HalfTensor)
IntTensor = _like(torch.IntTensor)
LongTensor = _like(torch.LongTensor)
ShortTensor = _like(torch.ShortTensor)

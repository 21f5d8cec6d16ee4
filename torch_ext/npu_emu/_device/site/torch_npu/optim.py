"""The fused optimizers: torch's arithmetic, with the card's checks."""

from typing import Any

import torch

from npu_emu._core.notices import refusal
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

__all__ = ["NpuFusedAdam", "NpuFusedAdamW", "NpuFusedSGD"]


def _refusal(optimizer: torch.optim.Optimizer, error: Exception) -> Exception:
    return refusal(type(optimizer).__name__, error, "Use the optimizer of torch.optim.")


def _check_dtypes(optimizer: torch.optim.Optimizer) -> None:
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None and parameter.dtype not in (torch.float32, torch.float16):
                message = f"A fused optimizer takes float32 or float16, not {parameter.dtype}"
                raise _refusal(optimizer, TypeError(message))


class _Fused(torch.optim.Optimizer):
    def __init__(self, *args: Any, **options: Any) -> None:
        for name in sorted(options.keys() & {"foreach", "fused", "maximize"}):
            message = f"{type(self).__name__}() got an unexpected keyword argument {name!r}"
            raise _refusal(self, TypeError(message))
        super().__init__(*args, **options)

    def _init_group(self, group: dict[str, Any], *args: Any) -> Any:
        """A step calls this for each group, after its closure and before it writes."""
        if group is self.param_groups[0]:
            _check_dtypes(self)
        return super()._init_group(group, *args)  # type: ignore[misc]

    def zero_grad(self, set_to_none: bool = False) -> None:
        """Fill the gradients with zeros. On a card they are parts of one buffer, and must stay."""
        if set_to_none:
            raise _refusal(self, ValueError("set_to_none is not supported in fused optimizers"))
        _check_dtypes(self)
        super().zero_grad(set_to_none=False)


class NpuFusedAdam(_Fused, torch.optim.Adam):
    """``torch.optim.Adam``, for float32 and float16."""


class NpuFusedAdamW(_Fused, torch.optim.AdamW):
    """``torch.optim.AdamW``, for float32 and float16."""


class NpuFusedSGD(_Fused, torch.optim.SGD):
    """``torch.optim.SGD``, for float32 and float16."""


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torch_npu.optim", name))

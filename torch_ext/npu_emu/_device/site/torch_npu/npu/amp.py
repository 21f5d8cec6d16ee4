"""``torch.amp``, with the device filled in."""

from collections.abc import Callable
from typing import Any

import torch

from npu_emu._torch.grad_scaler import OneOverflowFlag, scale_on_host
from npu_emu.torch_npu._missing import missing_from_unlisted as _missing_from_unlisted

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]


class autocast(torch.amp.autocast):
    """``torch.autocast("npu")``."""

    def __init__(
        self, enabled: bool = True, dtype: torch.dtype = torch.float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("npu", dtype=dtype, enabled=enabled, cache_enabled=cache_enabled)


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, cast_inputs: torch.dtype | None = None
) -> Callable[..., Any]:
    """Decorate an autograd function's ``forward``, as ``torch.amp.custom_fwd`` does."""
    return torch.amp.custom_fwd(fwd, device_type="npu", cast_inputs=cast_inputs)


def custom_bwd(bwd: Callable[..., Any]) -> Callable[..., Any]:
    """Run an autograd function's ``backward`` under the autocast of its ``forward``."""
    return torch.amp.custom_bwd(bwd, device_type="npu")


class GradScaler(OneOverflowFlag):
    """``torch.amp.GradScaler("npu")``, but one overflow skips every optimizer until ``update``.

    Unless it is ``dynamic``, its scale stays as it is and it skips no step.
    """

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        dynamic: bool = True,
        enabled: bool = True,
    ) -> None:
        super().__init__("npu", init_scale, growth_factor, backoff_factor, growth_interval, enabled)
        self._dynamic = dynamic

    def unscale_(self, optimizer: torch.optim.Optimizer) -> None:
        """Divide the optimizer's gradients by the scale."""
        with scale_on_host(self):
            super().unscale_(optimizer)

    def update(self, new_scale: float | torch.Tensor | None = None) -> None:
        """End a step, and adjust the scale or set it."""
        if new_scale is None and not self._dynamic:
            new_scale = float(self.get_scale())
        super().update(new_scale)


def __getattr__(name: str) -> object:
    raise AttributeError(_missing_from_unlisted("torch.npu.amp", name))

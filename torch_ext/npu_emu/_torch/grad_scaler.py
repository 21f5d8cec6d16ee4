"""Where the device's gradient scaler is not torch's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def scale_on_host(scaler: torch.amp.GradScaler) -> Iterator[None]:
    """``unscale_`` inverts the scale in float64, and sends the result wherever it is needed."""
    scale = getattr(scaler, "_scale", None)
    scaler._scale = None if scale is None else scale.cpu()
    try:
        yield
    finally:
        scaler._scale = scale


class OneOverflowFlag(torch.amp.GradScaler):
    """All the optimizers of a step share one flag, which only a dynamic scaler ever sets."""

    _dynamic = True
    _overflowed: torch.Tensor | None = None

    def _unscale_grads_(self, *args: Any, **kwargs: Any) -> dict[torch.device, torch.Tensor]:
        found = super()._unscale_grads_(*args, **kwargs)
        for flag in found.values():
            if self._overflowed is None:
                self._overflowed = torch.zeros_like(flag)
            if self._dynamic:
                self._overflowed.clamp_(min=flag.to(self._overflowed.device))
        shared = self._overflowed
        return {shared.device: shared} if found and shared is not None else {}

    def update(self, new_scale: float | torch.Tensor | None = None) -> None:
        super().update(new_scale)
        self._overflowed = None

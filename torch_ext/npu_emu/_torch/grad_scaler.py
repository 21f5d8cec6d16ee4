"""Keeps torch's gradient scaler from casting to float64 on the device."""

from collections.abc import Iterator
from contextlib import contextmanager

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

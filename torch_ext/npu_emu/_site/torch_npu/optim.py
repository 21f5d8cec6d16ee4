"""The fused optimizers. Fusing only saves launches, so these are torch's."""

import torch

__all__ = ["NpuFusedAdam", "NpuFusedAdamW", "NpuFusedSGD"]


class NpuFusedAdam(torch.optim.Adam):
    """``torch.optim.Adam``."""


class NpuFusedAdamW(torch.optim.AdamW):
    """``torch.optim.AdamW``."""


class NpuFusedSGD(torch.optim.SGD):
    """``torch.optim.SGD``."""


def __getattr__(name: str) -> object:
    raise AttributeError(f"torch_npu.optim.{name} is not emulated")

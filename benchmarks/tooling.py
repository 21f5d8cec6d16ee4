"""What emulate costs."""

from collections.abc import Iterator

import torch
from torch import Tensor

import npu_emu

from .device import training_step
from .method import Case


def emulate() -> Iterator[Case]:
    layer = torch.nn.TransformerEncoderLayer(512, nhead=8, batch_first=True)
    train = training_step(layer, torch.randn(1, 512, 512))

    def step() -> Tensor:
        return train().isfinite()  # its masks are random, so this is all that can be checked

    yield Case(
        "TransformerEncoderLayer step under emulate",
        npu_emu.emulate()(step),
        torch.tensor(True),
        {"native": step},
    )

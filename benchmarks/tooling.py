"""What emulate costs."""

from collections.abc import Iterator

import torch
from torch import Tensor

import npu_emu

from .method import Case


def emulate() -> Iterator[Case]:
    layer = torch.nn.TransformerEncoderLayer(512, nhead=8, batch_first=True)
    optimizer = torch.optim.SGD(layer.parameters(), lr=1e-3)
    x = torch.randn(1, 512, 512)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = layer(x).square().mean()
        loss.backward()
        optimizer.step()
        return loss.isfinite()  # its masks are random, so this is all that can be checked

    yield Case(
        "TransformerEncoderLayer step under emulate",
        npu_emu.emulate()(step),
        torch.tensor(True),
        {"native": step},
    )

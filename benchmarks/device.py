"""The device, beside the same code on CPU tensors. It stays on, so these groups come last."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

import npu_emu
from npu_emu._report import recording
from npu_emu._report.run import Run, Settings

from .method import Case, Work


def training_step(model: nn.Module, x: Tensor) -> Work:
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def inference(model: nn.Module, x: Tensor) -> Work:
    return torch.no_grad()(partial(model, x))


def beside_cpu(
    name: str,
    work: Callable[[nn.Module, Tensor], Work],
    model: nn.Module,
    x: Tensor,
    tolerance: float,
) -> Case:
    def on(device: str) -> Work:
        return work(copy.deepcopy(model).to(device), x.to(device))

    peers = {"CPU tensors": on("cpu")}
    return Case(name, on("npu"), on("cpu")(), peers, our_tolerance=tolerance, outcome=Tensor.cpu)


def layer() -> nn.Module:
    """In training mode, since torch's fused path for inference is not the device's."""
    return nn.TransformerEncoderLayer(512, nhead=8, dropout=0, batch_first=True)


def device() -> Iterator[Case]:
    npu_emu.install_torch_npu(device=True)
    mlp = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))
    yield beside_cpu(
        "device: training step of a tiny MLP", training_step, mlp, torch.randn(8, 16), 0
    )
    transformer, tokens = nn.Sequential(*(layer() for _ in range(4))), torch.randn(1, 256, 512)
    yield beside_cpu(
        "device: training step of 4 transformer layers", training_step, transformer, tokens, 0
    )
    yield beside_cpu(
        "device: one such layer in float16, 64 tokens",
        inference,
        layer().half(),
        tokens[:, :64].half(),
        0.02,
    )
    # Last, because the process listens from here on, as one under the command does.
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder))
        run.start(Settings(list(npu_emu.PRODUCTS)))
        recording.join(run)
        name = "device: training step of 4 transformer layers, under `npu-emu on all`"
        yield beside_cpu(name, training_step, transformer, tokens, 0)

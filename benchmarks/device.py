"""The device, beside the same code on CPU tensors. It stays on, so these groups come last."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor, nn

import npu_emu
from npu_emu._report import recording
from npu_emu._report.run import Run, Settings

from .method import Case, Work
from .peers import label

SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"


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


def transformer_step(name: str) -> Case:
    model = nn.Sequential(*(layer() for _ in range(4)))
    return beside_cpu(name, training_step, model, torch.randn(1, 256, 512), 0)


def device() -> Iterator[Case]:
    npu_emu.install_torch_npu(device=True)
    mlp = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 4))
    yield beside_cpu(
        "device: training step of a tiny MLP", training_step, mlp, torch.randn(8, 16), 0
    )
    yield transformer_step("device: training step of 4 transformer layers")
    name, tokens = "device: one such layer in float16, 64 tokens", torch.randn(1, 64, 512)
    yield beside_cpu(name, inference, layer().half(), tokens.half(), 0.02)


def decoding(model: Any, prompt: Tensor) -> Work:
    return partial(model.generate, prompt, min_new_tokens=8, max_new_tokens=8, do_sample=False)


def loss_and_gradients(model: Any, tokens: Tensor) -> Work:
    def step() -> Tensor:
        model.zero_grad()
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        return loss.detach()

    return step


def language_model() -> Iterator[Case]:
    npu_emu.install_torch_npu(device=True)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    tokenize = partial(
        transformers.AutoTokenizer.from_pretrained(SMOL_LM).encode, return_tensors="pt"
    )
    for dtype in torch.float16, torch.bfloat16:
        model = transformers.AutoModelForCausalLM.from_pretrained(SMOL_LM, dtype=dtype)
        name = f"device: SmolLM2-135M decodes 8 tokens in {label(dtype)}"
        yield beside_cpu(name, decoding, model, tokenize("1, 2, 3,"), 0)
    name = "device: its training step in bfloat16, 64 tokens"
    yield beside_cpu(
        name, loss_and_gradients, model, tokenize("One, two, three. " * 11)[:, :64], 0.05
    )


def under_the_command() -> Iterator[Case]:
    """The last group, because the process records from here on, as one under the command does."""
    npu_emu.install_torch_npu(device=True)
    with tempfile.TemporaryDirectory() as folder:
        run = Run(Path(folder))
        run.start(Settings(list(npu_emu.PRODUCTS)))
        recording.join(run)
        yield transformer_step(
            "device: training step of 4 transformer layers, under `npu-emu on all`"
        )

"""Train a small network on digits, then quantize its weights as an Ascend NPU would.

It runs alone on the CPU, and on the device if there is one:

    npu-emu on a2 python examples/digits.py
    npu-emu on 310p python examples/digits.py --dtype bfloat16    # refused, as on the card
"""

import argparse
import timeit
import warnings

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

import npu_emu

DTYPES = "float32", "float16", "bfloat16"


def train(images: Tensor, labels: Tensor) -> nn.Sequential:
    model = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))
    model.to(images.device, images.dtype)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, eps=1e-4)  # 1e-8 is 0 in float16
    for _ in range(200):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
    return model.requires_grad_(False)


def quantize_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    scales = weight.abs().amax(dim=1) / 127
    return torch.ops.npu_emu.quantize(weight, scales, None, torch.int8, 0), scales


@torch.compile(fullgraph=True)
def run_with_int8_weights(model: nn.Sequential, x: Tensor) -> Tensor:
    for layer in model:
        if isinstance(layer, nn.Linear):
            codes, scales = quantize_rows(layer.weight)
            x = nn.functional.linear(x, codes * scales[:, None], layer.bias)
        else:
            x = layer(x)
    return x


def products_that_quantize(dtype: torch.dtype) -> list[str]:
    return [p for p in npu_emu.PRODUCTS if dtype in npu_emu.supported_dtypes("quantize", "x", p)]


def print_speed() -> None:
    warnings.filterwarnings("ignore", message=".*quantize_per_channel.*deprecated")
    weight = torch.randn(2048, 2048)
    arguments = weight, weight.abs().amax(dim=1) / 127, torch.zeros(2048).int(), 0, torch.qint8
    ours = min(timeit.repeat(lambda: npu_emu.quantize_per_channel(*arguments), number=1, repeat=50))
    native = min(timeit.repeat(lambda: torch.quantize_per_channel(*arguments), number=1, repeat=50))
    print(f"\nQuantizing 2048×2048 float32 on the {npu_emu._C.instruction_set()} build, best of 50")
    print(f"  npu_emu  {ours * 1e3:6.2f} ms\n  torch    {native * 1e3:6.2f} ms")
    print(f"  npu_emu is {native / ours:.0f}× as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on digits, then quantize the weights.")
    parser.add_argument("--dtype", choices=DTYPES, default="float32", help="to train in")
    trained_in = parser.parse_args().dtype
    npu = getattr(torch, "npu", None)
    device = "npu" if npu else "cpu"
    print(f"Training in {trained_in} on {npu.get_device_name() if npu else 'the CPU'}", flush=True)

    torch.manual_seed(0)
    digits = load_digits()
    order = torch.randperm(len(digits.target))
    images = torch.tensor(digits.data / 16)[order].to(device, getattr(torch, trained_in))
    labels = torch.tensor(digits.target)[order].to(device)
    model = train(images[400:], labels[400:])

    print("Accuracy on 400 held-out digits")
    for name, logits in (
        (trained_in, model(images[:400])),
        ("int8", run_with_int8_weights(model, images[:400])),
    ):
        print(f"  {name:8} {(logits.argmax(dim=1) == labels[:400]).float().mean():.2%}")

    print("\nProducts that quantize these weights")
    for dtype in DTYPES:
        print(f"  {dtype:8}", ", ".join(products_that_quantize(getattr(torch, dtype))))
    print_speed()


if __name__ == "__main__":
    main()

"""Train with the device's dropout and fake quantization, then export int8 weights.

python examples/train_int8.py [--compile] [--save weights.pt]
torchrun --nproc-per-node 2 examples/train_int8.py
"""

import argparse
from typing import Any

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn.utils import parametrize
from tqdm import trange

import npu_emu

HELD_OUT = 400
BATCH = 64


def network() -> nn.Sequential:
    return nn.Sequential(nn.Linear(64, 128), nn.ReLU(), npu_emu.nn.Dropout(0.2), nn.Linear(128, 10))


def linear_layers(model: nn.Module) -> dict[str, Any]:
    return {name: layer for name, layer in model.named_children() if isinstance(layer, nn.Linear)}


def train(model: Any, images: Tensor, labels: Tensor, epochs: int, quiet: bool) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    progress = trange(epochs, desc="epoch", disable=quiet)
    for _ in progress:
        for batch in torch.randperm(len(labels))[: len(labels) // BATCH * BATCH].split(BATCH):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            loss.backward()
            optimizer.step()
        progress.set_postfix(loss=f"{loss.item():.3f}")


def export(model: nn.Module) -> dict[str, tuple[Tensor, Tensor, Tensor]]:
    """The int8 codes, the scales and the bias of each layer."""
    exported = {}
    for name, layer in linear_layers(model).items():
        weight = layer.parametrizations.weight
        exported[name] = (*weight[0].export(weight.original), layer.bias.detach())
    return exported


def deploy(exported: dict[str, tuple[Tensor, Tensor, Tensor]]) -> nn.Module:
    model = network()
    for name, (codes, scales, bias) in exported.items():
        weight = npu_emu.dequantize(codes, scales, axis=0)
        model.get_submodule(name).load_state_dict({"weight": weight, "bias": bias})
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description="Quantization-aware training on digits.")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--save", metavar="FILE", help="where to write the int8 weights")
    options = parser.parse_args()

    torch.manual_seed(0)
    pixels, digits = load_digits(return_X_y=True)
    images, labels = torch.tensor(pixels / 16).float(), torch.tensor(digits)
    testing, training = torch.randperm(len(labels)).tensor_split([HELD_OUT])
    model = network()
    for layer in linear_layers(model).values():
        parametrize.register_parametrization(layer, "weight", npu_emu.nn.FakeQuantize())

    trained: Any = torch.compile(model, fullgraph=True) if options.compile else model
    rank = 0
    if dist.is_torchelastic_launched():
        dist.init_process_group("gloo")
        rank, world = dist.get_rank(), dist.get_world_size()
        trained = nn.parallel.DistributedDataParallel(trained)
        training = training[rank::world][: len(training) // world]
        torch.manual_seed(rank)  # each process draws its own masks
    train(trained, images[training], labels[training], options.epochs, quiet=rank != 0)
    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()
    if rank != 0:
        return

    exported = export(model)
    if options.save:
        torch.save(exported, options.save)
    with torch.no_grad():
        logits = deploy(exported)(images[testing])
        torch.testing.assert_close(logits, model.eval()(images[testing]), rtol=0, atol=0)
    print(f"Accuracy: {(logits.argmax(dim=1) == labels[testing]).float().mean():.2%}")
    print(
        f"The int8 weights give exactly the trained model's logits on all {HELD_OUT} test digits."
    )


if __name__ == "__main__":
    main()
